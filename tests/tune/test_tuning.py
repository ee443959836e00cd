"""Whole searches of real programs. A fixed window, and remedies that the config turns off, keep them short."""

import json
import os
import shutil
import signal

import pytest

import profsweep
from profsweep.results import columns
from tests.report.conftest import browser, visit  # noqa: F401
from tests.report.pages import panel, serious_faults
from tests.rig.captures import PROGRAMS
from tests.rig.studies import Study
from tests.rig.waiting import wait_for

OFF = ["persistent_workers", "threads", "fused_optimizer", "compile", "bf16"]


def study_of(folder, traits, more="", env=None, off=OFF, resources="cpus: 2"):
    config = f"""
        command: python tunable.py {traits}
        steps: {{skip: 8, record: 12}}
        env: {{OMP_NUM_THREADS: 1}}
        profilers: [none]
        resources: {{gpus: 0, mem_gb: 2, {resources}}}
        apply: {json.dumps(dict.fromkeys(off, False))}
        {more}
    """
    study = Study(folder / "study", config, env)
    shutil.copy(PROGRAMS / "tunable.py", study.folder)
    return study


def line_of(text):
    return next(at for at, line in enumerate((PROGRAMS / "tunable.py").read_text().splitlines(), 1) if text in line)


def starts(study):
    return {path.parent.name: json.loads(path.read_text())["started"] for path in study.results.glob("runs/*/run.json")}


@pytest.mark.slow
def test_a_killed_search_resumes_and_finds_the_starved_loader_and_the_anomaly_detection(tmp_path):
    study = study_of(tmp_path, "starved anomaly dropout augmented")
    search = study.start("profsweep", "tune")
    wait_for(
        lambda: list(study.results.glob(".profsweep/attempts/tune-debug_off*/job.log")), "the trial of debug_off", 300
    )
    os.killpg(search.pid, signal.SIGKILL)
    search.wait()
    before = {name: at for name, at in starts(study).items() if "debug_off" not in name}

    printed = study.call("profsweep", "tune")

    assert len(before) >= 3 and before.items() < starts(study).items()
    assert "times as fast (" in printed and "same training curve. Saves" in printed
    assert f"tunable.py:{line_of('DataLoader(')}   DataLoader(..., num_workers=" in printed
    assert f"tunable.py:{line_of('set_detect_anomaly')}   turn anomaly detection off" in printed
    assert (study.folder / "tunable.py").read_text() == (PROGRAMS / "tunable.py").read_text()

    finished, tuned = starts(study), profsweep.tune(study.folder, quiet=True)
    assert starts(study) == finished and tuned.answer in printed and tuned.speedup > 1.5
    assert [list(tuned.trials), list(tuned.edits)] == [list(columns.of(name)) for name in ("tuning", "tuning_edits")]
    again = profsweep.run(tuned.config, quiet=True)
    assert list(again.summary["status"]) == ["ok"]
    assert "--apply loader_workers=2" in (again.folder / "runs/default_none/job.sh").read_text()


def test_with_nothing_to_gain_none_is_confirmed_and_the_report_has_every_trial(tmp_path, visit):  # noqa: F811
    more = "sweep: {fault: ['', crash]}\n        setup: ['test {{ fault }}x = x']"
    study = study_of(tmp_path, "offset slow", more, off=["compile", "threads"])
    tuned = profsweep.tune(study.folder, quiet=True)

    verdicts = dict(zip(tuned.trials["remedies"], tuned.trials["verdict"], strict=True))
    assert [verdicts[name] for name in ("fault=crash", "bf16=true", "tf32")] == [
        "failed",
        "changed_training",
        "not_applicable",
    ]
    assert tuned.answer.startswith("No gain") and (tuned.confirmed, tuned.config) == (False, None)
    page = visit(tuned.report)
    assert page.locator("h1").inner_text() == tuned.answer
    assert panel(page, "Trials").locator("tbody tr").count() == len(tuned.trials)
    assert serious_faults(page) == []


def test_two_ranks_are_tuned_in_one_slurm_job_and_an_unsharded_stream_gets_no_second_worker(slurm, tmp_path):
    study = study_of(
        tmp_path, "ddp starved stream slow", env=slurm.env, off=[*OFF, "ddp"], resources="cpus: 4, tasks_per_node: 2"
    )
    printed = study.call("profsweep", "tune", "--slurm", "--budget", "10")

    assert "loader_workers=2: changed_training. Its workers repeat" in printed
    assert "DataLoader(..., num_workers=1)" in printed
    assert {row["ranks"] for row in study.rows().values()} == {"2"}
    (job,) = {study.record(run)["slurm_job"] for run in study.rows()}
    assert f"as job {job}" in printed
    assert "as job" not in study.call("profsweep", "tune", "--slurm", "--budget", "10")


def test_a_program_that_fails_unchanged_is_named_and_tried_again_next_time(tmp_path):
    study = Study(tmp_path / "study", "command: python work.py --fail-if broken\nsteps: {skip: 1, record: 5}")
    (study.folder / "broken").touch()
    assert "the data set is missing" in study.call("profsweep", "tune", expect=1)

    (study.folder / "broken").unlink()
    assert "Nothing was tried: no remedy applies." in study.call("profsweep", "tune")


@pytest.mark.parametrize("budget", [0, -5, float("nan"), 1e9])
def test_a_budget_must_be_minutes(budget):
    with pytest.raises(profsweep.ProfsweepError, match="--budget is"):
        profsweep.tune(command="true", budget=budget)
