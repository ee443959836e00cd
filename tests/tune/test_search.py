"""The search, against programs on a simulated clock."""

import math
from pathlib import Path

import numpy as np
import pytest

from profsweep.trials.gain import Gain
from profsweep.trials.sight import Edit, Note, Program, Sight
from profsweep.trials.training.account import DataSet
from profsweep.trials.training.judging import Sameness
from profsweep.tune import outcome
from profsweep.tune.moves import Space
from profsweep.tune.patch.writing import Line, text_of
from profsweep.tune.search import Search
from profsweep.tune.settings import Outcome, Setting
from tests.rig.notices import figures_of

SWITCHES = ["debug_off", "fused_optimizer", "bf16", "channels_last", "compile"]
EDITS = {
    **{name: Edit("train.py", 9, f"edit {name}", "above") for name in (*SWITCHES, "ddp", "gc_freeze")},
    "loader_workers": Edit("train.py", 5, "DataLoader(..., num_workers=VALUE)", "argument"),
    "persistent_workers": Edit("train.py", 5, "DataLoader(..., persistent_workers=True)", "argument"),
    "validation_workers": Edit("train.py", 6, "DataLoader(..., num_workers=VALUE)", "argument"),
}


class Simulated:
    """A batch takes `load_ms` to load and 20 ms to train on. `gains` are remedies' speed-ups of the second."""

    def __init__(self, gains=None, load_ms=0, change=None, points=({},), holds=None, shares=None, **facts):
        self.gains, self.load_ms, self.change, self.points = gains or {}, load_ms, change, points
        self.holds, self.shares, self.facts = holds or {}, shares or {}, facts
        self.tried = []

    def sight(self, setting):
        remedies, batch = setting.remedies, int(self.points[setting.point].get("batch", 1))
        compute = 20 * batch**0.5 / np.prod([self.gains.get(name, 1) for name in remedies])
        workers = remedies.get("loader_workers", 0)
        step = max(compute, self.load_ms / workers) if workers else compute + self.load_ms
        wait_pct = 100 * (1 - compute / step)
        notes = {name: Note(edits=[edit], own=0) for name, edit in EDITS.items()}
        notes["persistent_workers"].obstacle = "" if workers else "the loader has no workers"
        notes["ddp"].condition = "every weight is used"
        shares = {"data": wait_pct, "compute": 100 - wait_pct, "optimizer": 10, "workers_start": 5 * bool(workers)}
        return Sight(
            "run",
            step / 1000,
            48 * ("compile" in remedies),
            1000,
            32 * batch,
            {"garbage": 0, "validation_data": 0} | shares | self.shares,
            wait_pct,
            notes=notes,
            program=Program(host_mb=500 + 300 * workers, worker_mb=300 * bool(workers)),
            data_sets=[DataSet(workers=workers, **self.holds)],
            **{"cpus": 8, **self.facts},
        )

    def look(self, limit_s):
        return Outcome(10, sight=self.sight(Setting()))

    def compare(self, name, best, tried, limit_s):
        self.tried.append(tried.remedies)
        rival, own = self.sight(best), self.sight(tried)
        times = rival.step_s / rival.samples / (own.step_s / own.samples)
        gain = Gain(times, times / 1.02, times * 1.02, {"data_wait": (1e5 * rival.step_s, 1e5 * own.step_s)})
        sameness = Sameness(True, steps=48) if own.samples == rival.samples else Sameness(None, "Another batch.")
        seconds = (45 if name == "proof" else 20) + own.start_s
        found = Outcome(min(seconds, limit_s), "", name, own, rival, gain, sameness, resumed=True)
        if seconds > limit_s:
            found.gain, found.ran_out_of_time = None, True
        if self.change:
            self.change(name, tried.remedies, found)
        return found

    def keep(self, setting, found):
        pass

    def prove(self, setting, limit_s):
        return self.compare("proof", Setting(), setting, limit_s)

    def search(self, minutes=30, **space):
        return Search(self, Space(self.points, **space), 60 * minutes).carry_out()


def verdicts(search):
    return {str(row.move): row.verdict for row in search.rows if row.outcome}


def edits_of(search):
    chosen = [(name, EDITS[name], value) for name, value in search.setting.remedies.items()]
    lines = [Line(name, Path("/study", edit.file), edit.line, text_of(edit, value)) for name, edit, value in chosen]
    return outcome.edits_table(search, lines, Path("/study"))


def test_the_loader_comes_first_and_gets_more_workers_once_the_bottleneck_has_moved_back_to_it():
    program = Simulated({"compile": 2}, load_ms=60, gpus=4)
    search = program.search()

    kept = [str(row.move) for row in search.rows if row.verdict == "kept"]
    assert program.tried[0].keys() == {"loader_workers"}
    assert kept[1] == "compile=true" and search.setting.remedies["loader_workers"] >= 6
    assert search.proof.verdict == "confirmed" and search.proof.outcome.gain.times == pytest.approx(8)
    assert "same training curve. Saves 7." in outcome.answer(search) and "GPU-hours" in outcome.answer(search)


def test_the_edits_shares_multiply_to_the_confirmed_gain_and_a_start_up_says_when_it_pays_back():
    search = Simulated({"compile": 2}, load_ms=10).search()
    edits, trials = edits_of(search).set_index("line"), outcome.trials_table(search)

    assert edits["speedup"].prod() == pytest.approx(search.proof.outcome.gain.times, rel=0.002)
    assert edits["added_start_s"][9] == 48 and edits["payback_steps"][9] == pytest.approx(48 / 0.01, rel=0.05)
    assert list(trials["verdict"])[-1] == "confirmed"
    assert list(trials["speedup"][trials["verdict"] == "kept"])[-1] == pytest.approx(3), "against the unchanged program"


@pytest.mark.parametrize("load_ms", [0, 10])
def test_the_edits_costs_add_up_to_those_of_the_proof_and_not_of_the_search(load_ms):
    def quicker_start(name, remedies, found):
        if name == "proof":
            found.sight.start_s = -0.86

    search = Simulated({"compile": 2}, load_ms=load_ms, change=quicker_start).search()
    edits, proof = edits_of(search), outcome.trials_table(search).iloc[-1]

    assert edits["added_start_s"].sum() == proof["added_start_s"] == -0.86
    assert edits["added_host_mb"].sum() == proof["added_host_mb"]
    assert edits["payback_steps"].isna().all()


@pytest.mark.parametrize("minutes", [0.4, 2, 3, 4])
def test_it_keeps_to_its_budget_and_to_time_for_the_proof(minutes):
    search = Simulated(dict.fromkeys(SWITCHES, 1.5), load_ms=60).search(minutes)

    assert search.spent_s <= 60 * minutes
    assert search.proof.verdict == "confirmed" if minutes > 1 else "budget is too small" in outcome.answer(search)
    assert outcome.cautions(search)[-1].id == "budget_ran_out"


def test_a_budget_too_small_for_a_proof_still_names_what_looked_faster():
    search = Simulated(load_ms=60).search(1)

    assert outcome.answer(search).startswith("No gain is confirmed for loader_workers=") and search.spent_s <= 60


def test_compiling_is_not_tried_for_a_training_that_is_over_sooner():
    assert "compile=true" not in verdicts(Simulated({"compile": 2}, whole_s=100).search())


def test_a_trial_that_is_still_compiling_is_not_judged():
    def compiling(name, remedies, found):
        if name == "compile=true":
            found.gain, found.ran_out_of_time, found.was_compiling = None, True, True

    search = Simulated({"compile": 2, "debug_off": 2}, change=compiling).search()

    assert (verdicts(search)["compile=true"], search.proof.verdict) == ("not_applicable", "confirmed")
    assert figures_of(outcome.cautions(search), "budget_ran_out")["untried"] == ["compile"]


@pytest.mark.parametrize(("limit", "most"), [({"cpus": 3}, 3), ({"cpus": 64, "memory_mb": 4000}, 11)])
def test_workers_stay_within_the_jobs_cpus_and_memory(limit, most):
    search = Simulated({"debug_off": 4}, load_ms=100, **limit).search()

    assert most - 2 <= search.setting.remedies["loader_workers"] <= most


def test_a_trial_that_fails_is_a_row_and_fewer_workers_are_tried():
    def crash(name, remedies, found):
        found.error = "Out of memory." if remedies.get("loader_workers", 0) > 4 else ""

    search = Simulated(load_ms=400, change=crash).search()

    assert list(verdicts(search).items())[:2] == [("loader_workers=8", "failed"), ("loader_workers=4", "kept")]
    assert search.rows[0].reason == "Out of memory."


def test_workers_that_change_the_training_give_way_to_a_single_one():
    def repeat(name, remedies, found):
        found.sameness = Sameness(remedies.get("loader_workers", 0) < 2)

    search = Simulated(load_ms=400, change=repeat).search()

    assert verdicts(search)["loader_workers=8"] == "changed_training"
    assert (search.setting.remedies["loader_workers"], search.proof.verdict) == (1, "confirmed")


@pytest.mark.parametrize(
    ("holds", "remedy", "verdict"),
    [
        ({"generator": "`rng`"}, "loader_workers", "advice"),
        ({"changes_as_read": "`cache`"}, "loader_workers", "not_applicable"),
        ({"changed_in_source": "`epoch`"}, "persistent_workers", "advice"),
    ],
)
def test_a_remedy_that_the_data_set_makes_unsafe_is_not_tried(holds, remedy, verdict):
    program = Simulated({"persistent_workers": 2}, load_ms=60, holds=holds)
    (row,) = (row for row in program.search().rows if row.move.name == remedy)

    assert row.verdict == verdict and next(iter(holds.values())) in row.reason
    assert not any(remedy in tried for tried in program.tried)


def test_a_gain_with_a_condition_or_without_an_edit_is_advice_and_is_not_built_on():
    def unwritten(name, remedies, found):
        found.unwritten = "its place is unknown" if "bf16" in remedies else ""

    search = Simulated({"ddp": 2, "bf16": 2}, change=unwritten).search()

    assert (verdicts(search)["ddp=true"], verdicts(search)["bf16=true"]) == ("advice", "advice")
    assert search.proof is None and "advice on bf16 and ddp" in outcome.answer(search)


def test_a_validations_loader_and_the_garbage_collector_are_tried_only_where_they_take_time():
    shares = {"garbage": 20, "validation_data": 30}
    idle, busy = (Simulated(shares=one, validation_wait_pct=50) for one in ({}, shares))

    assert not {"gc_freeze=true", "validation_workers=2"} & verdicts(idle.search()).keys()
    assert {"gc_freeze=true", "validation_workers=2"} <= verdicts(busy.search()).keys()


def test_workers_that_lose_by_starting_in_each_epoch_are_tried_as_persistent_ones():
    def restart(name, remedies, found):
        if "loader_workers" in remedies and "persistent_workers" not in remedies:
            found.gain = Gain(0.8, 0.7, 0.9)

    (edit,) = edits_of(Simulated(load_ms=60, change=restart).search())["edit"]

    assert edit.startswith("DataLoader(..., num_workers=") and edit.endswith(", persistent_workers=True)")


@pytest.mark.parametrize(
    ("fault", "verdict"),
    [
        ({"gain": Gain(1.05, 0.98, 1.12)}, "no_gain"),
        ({"error": "It cannot resume."}, "failed"),
        ({"sameness": Sameness(False, "Its losses part.")}, "changed_training"),
        ({"sameness": Sameness(None, "It holds a file.", condition="each opens its own")}, "advice"),
    ],
)
def test_a_gain_that_the_proof_does_not_bear_out_is_none(fault, verdict):
    search = Simulated(
        {"bf16": 2}, change=lambda name, _, found: name == "proof" and vars(found).update(fault)
    ).search()

    assert (verdicts(search)["bf16=true"], search.proof.verdict) == ("kept", verdict)
    assert outcome.answer(search).startswith("No gain") and edits_of(search).empty


def test_exact_and_the_configs_own_settings_leave_remedies_out():
    program = Simulated(dict.fromkeys(SWITCHES, 2), load_ms=20)
    program.search(exact=True, fixed=["loader_workers", "ddp"])

    assert {name for tried in program.tried for name in tried} == {"debug_off"}


def test_a_larger_batch_of_the_users_sweep_wins_by_samples_and_its_training_is_unchecked():
    search = Simulated(points=[{"batch": "4"}, {"batch": "1"}, {"batch": "16"}]).search()

    assert (verdicts(search)["batch=1"], verdicts(search)["batch=16"]) == ("no_gain", "kept")
    assert search.proof.outcome.gain.times == pytest.approx(math.sqrt(4))
    assert "training curve unchecked" in outcome.answer(search)
    assert outcome.cautions(search)[0].id == "training_unchecked"
