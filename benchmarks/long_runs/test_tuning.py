"""Whole searches, with several remedies each."""

import os
import signal

import profsweep
from tests.rig.captures import PROGRAMS, job_in
from tests.rig.tuning import OFF, line_of, starts, study_of
from tests.rig.waiting import wait_for


def test_a_killed_search_resumes_and_finds_the_starved_loader_and_the_anomaly_detection(tmp_path):
    study = study_of(tmp_path, "starved anomaly dropout augmented")
    search = study.start("profsweep", "tune")
    wait_for(
        lambda: list(study.results.glob(".profsweep/attempts/tune-debug_off*/job.log")), "the trial of debug_off", 300
    )
    os.killpg(search.pid, signal.SIGKILL)
    search.wait()
    before = {name: at for name, at in starts(study).items() if "baseline" in name}

    printed = study.call("profsweep", "tune")

    assert before and before.keys() < starts(study).keys()
    assert "times as fast (" in printed and "same training curve. Saves" in printed
    assert f"tunable.py:{line_of('DataLoader(')}   DataLoader(..., num_workers=" in printed
    assert f"tunable.py:{line_of('set_detect_anomaly')}   turn anomaly detection off" in printed
    assert (study.folder / "tunable.py").read_text() == (PROGRAMS / "tunable.py").read_text()

    finished, tuned = starts(study), profsweep.tune(study.folder, quiet=True)
    assert starts(study) == finished and tuned.answer in printed and tuned.speedup > 1.5
    again = profsweep.run(tuned.config, quiet=True)
    assert list(again.summary["status"]) == ["ok"]
    assert job_in((again.folder / "runs/default_none/job.sh").read_text()).apply["loader_workers"] == 2


def test_bf16_that_breaks_a_program_is_rejected_and_no_gain_is_confirmed(tmp_path):
    study = study_of(tmp_path, "offset slow", off=["compile", "threads"])
    tuned = profsweep.tune(study.folder, quiet=True)

    assert tuned.trials.set_index("remedies").loc["bf16=true", "verdict"] == "changed_training"
    assert tuned.answer.startswith("No gain") and (tuned.confirmed, tuned.config) == (False, None)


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
