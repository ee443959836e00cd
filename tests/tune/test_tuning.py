"""Short searches of real programs. test_search.py has the decisions, and benchmarks/long_runs longer searches."""

import json
import os
import signal

import pytest

import profsweep
from profsweep.results import columns
from tests.report.conftest import browser, visit  # noqa: F401
from tests.report.pages import panel, serious_faults
from tests.rig.captures import PROGRAMS, job_in
from tests.rig.git import git
from tests.rig.studies import SMALL, Study
from tests.rig.tuning import line_of, starts, study_of
from tests.rig.waiting import wait_for


def verdicts(tuned):
    return dict(zip(tuned.trials["remedies"], tuned.trials["verdict"], strict=True))


@pytest.mark.slow
def test_a_killed_search_resumes_and_finds_the_starved_loader(tmp_path):
    study = study_of(tmp_path, "starved dropout augmented", skip=2)
    search = study.start("profsweep", "tune")
    wait_for(lambda: list(study.results.glob(".profsweep/attempts/tune-loader*/job.log")), "the first trial")
    os.killpg(search.pid, signal.SIGKILL)
    search.wait()
    (first,) = (json.loads(path.read_text()) for path in study.results.glob(".profsweep/attempts/tune-base*/run.json"))

    tuned = study.in_process(profsweep.tune, quiet=True)

    assert starts(study)[first["run"]] == first["started"]
    assert tuned.confirmed and verdicts(tuned)["tf32"] == "not_applicable"
    assert "resuming_unchecked" not in {caution.id for caution in tuned.cautions}
    assert [list(tuned.trials), list(tuned.edits)] == [list(columns.of(name)) for name in ("tuning", "tuning_edits")]
    assert (study.folder / "tunable.py").read_text() == (PROGRAMS / "tunable.py").read_text()
    (proof,) = study.results.glob("runs/tune-proof-tuned*/job.sh")
    assert not job_in(proof.read_text()).apply

    finished, printed = starts(study), study.call("profsweep", "tune")
    assert starts(study) == finished and tuned.answer in printed
    assert "times as fast (" in printed and "same training curve. Saves" in printed
    assert f"tunable.py:{line_of('DataLoader(')}   DataLoader(..., num_workers=2)" in printed

    again = study.in_process(lambda _: profsweep.run(tuned.config, quiet=True))
    assert list(again.summary["status"]) == ["ok"]
    assert job_in((again.folder / "runs/default_none/job.sh").read_text()).apply["loader_workers"] == 2

    git(study.folder, "apply", tuned.patch)
    assert "generator=generator, num_workers=2)" in (study.folder / "tunable.py").read_text()


def test_with_nothing_to_gain_none_is_confirmed_and_the_report_has_every_trial(tmp_path, visit):  # noqa: F811
    config = "command: python work.py --ms {{ ms }}\nsweep: {ms: [2, 200, many]}\nsamples_per_step: 8\n"
    tuned = Study(tmp_path / "study", config + SMALL).in_process(profsweep.tune, quiet=True)

    assert (verdicts(tuned)["ms=200"], verdicts(tuned)["ms=many"]) == ("no_gain", "failed")
    assert tuned.answer.startswith("No gain") and (tuned.confirmed, tuned.config) == (False, None)
    page = visit(tuned.report)
    assert page.locator("h1").inner_text() == tuned.answer
    assert panel(page, "Trials").locator("tbody tr").count() == len(tuned.trials)
    assert serious_faults(page) == []


@pytest.mark.slow
def test_a_file_that_the_job_may_write_for_real_gets_no_edit_and_so_only_advice(tmp_path):
    study = study_of(tmp_path, "starved", "capture: {writable: [tunable.py]}", skip=2)
    tuned = study.in_process(profsweep.tune, quiet=True)

    assert (verdicts(tuned)["loader_workers=2"], tuned.confirmed, tuned.patch) == ("advice", False, None)
    assert (study.folder / "tunable.py").read_text() == (PROGRAMS / "tunable.py").read_text()


def test_a_program_that_fails_unchanged_is_named_and_tried_again_next_time(tmp_path):
    study = Study(tmp_path / "study", "command: python work.py --fail-if broken\nsteps: {skip: 1, record: 5}")
    (study.folder / "broken").touch()
    assert "the data set is missing" in study.profsweep("tune", expect=1)

    (study.folder / "broken").unlink()
    assert "Nothing was tried: no remedy applies." in study.in_process(profsweep.tune, quiet=True).answer


@pytest.mark.parametrize("budget", [0, -5, float("nan"), 1e9])
def test_a_budget_must_be_minutes(budget):
    with pytest.raises(profsweep.ProfsweepError, match="--budget is"):
        profsweep.tune(command="true", budget=budget)
