"""Simulated records, whose true answers are known."""

import json
import time

import pytest

import profsweep
from profsweep.results import columns
from profsweep.results.tables import read_table
from profsweep.results.watched import SlurmRun, keep_runs
from tests.rig.notices import figures_of, ids
from tests.rig.watched import BEGAN, CHECKPOINT_S, STARTUP_S, USUAL, seconds_of, simulate, standing

HOUR, DAY = 3600, 86400
KILLED = {"is_gone": True}


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")  # no Slurm
    return tmp_path / "out"


def events(out):
    return profsweep.analyze(out).events.to_dict("records")


def test_the_hours_add_up_to_slurms_time_and_are_written_as_declared(out):
    simulate(out, 10 * HOUR, job="7", checkpoint_every_s=HOUR, noise=0, gpus=lambda *_: [90, 30_000, 400, 0])
    keep_runs(out, [SlurmRun("7", "COMPLETED", BEGAN - 10, BEGAN + 10 * HOUR + 30)])
    account = profsweep.analyze(out)
    seconds = seconds_of(account)
    assert sum(seconds.values()) == pytest.approx(10 * HOUR + 40)
    assert account.hours["pct"].sum() == pytest.approx(100, abs=0.01)
    assert (seconds["startup"], seconds["checkpoint"]) == (STARTUP_S + 10, 9 * CHECKPOINT_S)
    assert seconds["other"] == pytest.approx(30, abs=0.2)
    assert seconds["data_wait"] / seconds["steps"] == pytest.approx(5 / 95)
    assert account.course[["step_ms_mean", "data_wait_ms", "gpu_use_pct"]].median().tolist() == [100, 5, 90]
    assert standing(out)["state"] == "finished"
    for name in ("hours", "events", "starts", "course"):
        assert list(read_table(out / f"{name}.csv")) == list(columns.of(name))


@pytest.mark.parametrize("noise", [0, 0.03, 0.15])
def test_a_steady_job_has_no_event(out, noise):
    for seed in range(5):
        assert events(simulate(out / str(seed), 5 * HOUR, noise=noise, seed=seed)) == []


@pytest.mark.parametrize(("length", "at"), [(120, 70), (HOUR, 0.5 * HOUR), (7 * DAY, 5 * HOUR), (7 * DAY, 6.5 * DAY)])
def test_a_loader_that_slows_is_found_at_its_time_and_its_workers_line(out, length, at):
    def step(elapsed, rank):
        return USUAL | ({"data": 45, "worker": 140} if elapsed > at else {"worker": 60})

    (event,) = events(simulate(out, length, step, ranks=2, noise=0.03))
    assert event["elapsed_s"] == pytest.approx(at, rel=0.04)
    assert (event["before_ms"], event["after_ms"]) == pytest.approx((100, 140), rel=0.02)
    assert (event["event"], event["phase"], event["on_ranks"]) == ("slower", "data_wait", "")
    assert event["lines"] == "train.py:3 in main"


def test_a_night_of_slow_storage_is_two_changes(out):
    simulate(out, 3 * DAY, lambda elapsed, rank: USUAL | ({"data": 30} if DAY < elapsed < DAY + 6 * HOUR else {}))
    found = events(out)
    assert [(one["event"], one["phase"], one["lines"]) for one in found] == [
        (kind, "data_wait", "train.py:10 in main") for kind in ("slower", "faster")
    ]
    assert [one["elapsed_s"] for one in found] == pytest.approx([DAY, DAY + 6 * HOUR], rel=0.01)


@pytest.mark.parametrize(("slow", "host"), [((11,), "n5"), ((0,), "n0"), ((6, 7), "n3")])
def test_the_ranks_that_slow_are_named_and_not_those_that_wait(out, slow, host):
    simulate(out, HOUR, lambda elapsed, rank: USUAL | ({"": 60} if elapsed > 1500 and rank in slow else {}), ranks=16)
    account = profsweep.analyze(out)
    (event,) = account.events.to_dict("records")
    assert (event["phase"], event["on_ranks"], event["hosts"]) == ("own_code", " ".join(map(str, slow)), host)
    assert event["lines"] == "train.py:14 in main"
    assert "rank_imbalance" in list(account.findings["id"])


def test_a_throttled_node_is_blamed_and_no_line(out):
    def step(elapsed, rank):
        return USUAL | ({"forward": 40, "backward": 75} if elapsed > HOUR and rank >= 2 else {})

    simulate(
        out, 3 * HOUR, step, ranks=4, gpus=lambda elapsed, node: [95, 1000, 300, 100 * (elapsed > HOUR and node == 1)]
    )
    account = profsweep.analyze(out)
    (event,) = account.events.to_dict("records")
    assert (event["hosts"], event["lines"]) == ("n1", "")
    assert "clocks" in event["text"]
    assert account.findings["id"][0] == "busy_node"


def test_steps_that_grow_are_one_gradual_change(out):
    account = profsweep.analyze(simulate(out, DAY, lambda elapsed, rank: USUAL | {"": 2 + elapsed / 800}))
    assert list(account.events[["event", "phase"]].itertuples(index=False)) == [("slower", "own_code")]
    assert {"growing_steps", "host_code"} <= set(account.findings["id"])


def test_two_sudden_changes_are_not_growing_steps(out):
    account = profsweep.analyze(simulate(out, DAY, lambda elapsed, _: USUAL | {"data": 5 + 40 * (elapsed // 30_000)}))
    assert (list(account.events["event"]), list(account.findings["id"])) == (["slower"] * 2, ["data_loading"])


def test_one_step_that_stalls_is_no_change_of_speed(out):
    stalled = []

    def step(elapsed, rank):
        is_due = elapsed > 1800 and not stalled and not stalled.append(elapsed)
        return USUAL | ({"data": 120_000} if is_due else {})

    (event,) = events(simulate(out, HOUR, step, noise=0))
    assert (event["event"], event["phase"], event["after_ms"]) == ("stall", "data_wait", 120_095)
    assert event["elapsed_s"] == pytest.approx(stalled[0], abs=1)


def test_a_leak_is_found_at_its_beginning_in_its_rank(out):
    holder = {
        "name": "history",
        "spot": ["train.py", 20, "main", ""],
        "objects": 9,
        "grown_mb": 9000,
        "keeps_graph": False,
    }

    def memory(elapsed, rank):
        return min(1000 + elapsed, 2000) + (rank == 3) * max(elapsed - DAY, 0) / 8

    account = profsweep.analyze(simulate(out, 2 * DAY, memory=memory, ranks=4, record={"holders": [holder]}))
    (event,) = account.events.to_dict("records")
    assert (event["event"], event["on_ranks"], event["hosts"], event["lines"]) == (
        "leak",
        "3",
        "n1",
        "train.py:20 in main",
    )
    assert event["elapsed_s"] == pytest.approx(DAY, rel=0.02)
    assert account.findings["id"][0] == "growing_memory"


@pytest.mark.parametrize("memory", [lambda t, _: min(1000 + t, 3000), lambda t, _: 3000 + 2000 * (t > 5 * HOUR)])
def test_a_cache_that_fills_and_a_single_rise_are_no_leak(out, memory):
    assert events(simulate(out, 10 * HOUR, memory=memory)) == []


def test_a_requeued_job_is_one_story_with_its_lost_work(out):
    simulate(out, 2.5 * HOUR, job="7", checkpoint_every_s=HOUR, noise=0, ending=KILLED)
    simulate(out, HOUR, lambda *_: USUAL | {"forward": 60}, job="7", began=BEGAN + DAY, noise=0)
    runs = [("PREEMPTED", BEGAN, BEGAN + 2.5 * HOUR), ("COMPLETED", BEGAN + DAY, BEGAN + DAY + HOUR)]
    keep_runs(out, [SlurmRun("7", *run) for run in runs])
    account = profsweep.analyze(out)
    assert account.hours["seconds"].sum() == pytest.approx(3.5 * HOUR, abs=1)
    assert seconds_of(account)["startup"] == 2 * STARTUP_S
    first, second = account.starts.to_dict("records")
    assert (first["ending"], first["slurm_state"], second["ending"]) == ("killed", "PREEMPTED", "finished")
    assert 0.45 * HOUR < first["lost_s"] < 0.5 * HOUR
    assert first["lost_steps"] == pytest.approx(first["lost_s"] * 10, abs=1)
    killed, slower = account.events.to_dict("records")
    assert (killed["phase"], killed["lines"]) == ("backward", "train.py:12 in main")
    assert (slower["phase"], slower["elapsed_s"]) == ("forward", pytest.approx(2.5 * HOUR + STARTUP_S, abs=1))


def running(out, monkeypatch, limit_s, **more):
    began = time.time() - 10 * HOUR
    simulate(out, 10 * HOUR, job="7", began=began, noise=0, ending={}, record={"planned_steps": 540_000}, **more)
    run = SlurmRun("7", "RUNNING", began, None, limit_s, 16_000)
    monkeypatch.setattr("profsweep.engine.accounting.runs_of", lambda jobs, kept: [run])
    return standing(out)


def test_status_gives_the_end_at_the_present_speed_and_warns_of_the_time_limit(out, monkeypatch):
    now = running(
        out, monkeypatch, 20 * HOUR, step=lambda elapsed, _: USUAL | ({"data": 105} if elapsed > 8 * HOUR else {})
    )
    assert (now["state"], now["step_ms"], now["step_before_ms"]) == ("running", 200, 100)
    assert now["steps"] == pytest.approx(324_000, rel=0.01)
    assert now["left_s"] == pytest.approx(0.2 * (540_000 - now["steps"]), abs=30)
    assert ids(now["warnings"]) == ["watch_time_limit_first"]
    assert figures_of(now["warnings"], "watch_time_limit_first")["short_s"] == pytest.approx(2 * HOUR, rel=0.1)


@pytest.mark.parametrize(("mb_an_hour", "warned"), [(1000, ["watch_memory_limit_first"]), (500, [])])
def test_status_warns_of_the_memory_limit_only_if_that_comes_first(out, monkeypatch, mb_an_hour, warned):
    now = running(out, monkeypatch, DAY, memory=lambda elapsed, _: 2700 + mb_an_hour * elapsed / HOUR)
    assert ids(now["warnings"]) == warned
    assert [one.figures["in_s"] for one in now["warnings"]] == pytest.approx([3 * HOUR] * len(warned), rel=0.01)


def test_jobs_that_ran_together_are_not_added_up(out):
    simulate(out, 2 * HOUR, job="7")
    simulate(out, HOUR, job="8", began=BEGAN + 5)
    account = profsweep.analyze(out)
    assert figures_of(account.warnings, "watch_other_jobs") == {"jobs": ["8"]}
    assert account.hours["seconds"].sum() == pytest.approx(2 * HOUR, abs=5)
    assert profsweep.analyze(out, job="8").hours["seconds"].sum() == pytest.approx(HOUR, abs=5)
    with pytest.raises(profsweep.ProfsweepError, match="7, 8"):
        profsweep.analyze(out, job="9")


@pytest.mark.parametrize("command", [profsweep.status, profsweep.analyze])
def test_a_job_can_be_chosen_only_in_a_watched_folder(tmp_path, command):
    with pytest.raises(profsweep.ProfsweepError, match="profsweep watch"):
        command(tmp_path, job="7")


def test_a_job_that_the_training_submitted_and_that_makes_no_step_is_not_taken_for_it(out):
    simulate(out, HOUR, job="7")
    simulate(out, 2 * HOUR, job="8", began=BEGAN + 600, record={"first_step_unix": None})
    assert list(profsweep.analyze(out).starts["slurm_job"]) == ["7"]


def test_the_tasks_of_an_array_are_other_trainings_even_one_after_another(out):
    simulate(out, HOUR, job="7", array_task="6_0", ending=KILLED)
    simulate(out, 2 * HOUR, job="6", array_task="6_1", began=BEGAN + DAY)
    account = profsweep.analyze(out)
    assert (list(account.starts["slurm_job"]), account.warnings[0].figures) == (["6_1"], {"jobs": ["6_0"]})
    assert profsweep.status(out, job="6_0")["state"][0] == "killed"


def test_the_whole_lines_of_a_cut_or_damaged_file_count(out):
    (file,) = simulate(out, HOUR).glob("records/*")
    lines = file.read_bytes().splitlines(keepends=True)
    seconds = json.loads(lines[199])["unix"] - BEGAN
    for rest, warned in ((lines[200][:30], []), (b"\0" * 30 + b"".join(lines[200:]), ["watch_record_damaged"])):
        file.write_bytes(b"".join(lines[:200]) + rest)
        account = profsweep.analyze(out)
        assert account.hours["seconds"].sum() == pytest.approx(seconds, abs=0.5)
        assert (ids(account.warnings), list(account.starts["ending"])) == (warned, ["unrecorded"])


def test_nothing_of_anothers_is_replaced_by_the_analysis(out, tmp_path):
    simulate(out, 60)
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(profsweep.ProfsweepError, match=r"already has a report\.html"):
        profsweep.analyze(out, tmp_path)
    assert (tmp_path / "report.html").read_text() == "mine"
    assert profsweep.analyze(out, tmp_path / "elsewhere").report.is_file()
