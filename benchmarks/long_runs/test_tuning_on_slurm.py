"""A short search of two ranks in one Slurm job."""

from tests.report.conftest import browser, visit  # noqa: F401
from tests.rig.tuning import OFF, study_of


def test_the_trials_of_two_ranks_share_one_slurm_job(slurm, tmp_path):
    more = "sweep: {fault: ['', crash]}\n        setup: ['test {{ fault }}x = x']"
    off = [*OFF, "ddp", "loader_workers"]
    study = study_of(tmp_path, "ddp", more, env=slurm.env, off=off, resources="cpus: 4, tasks_per_node: 2")
    printed = study.call("profsweep", "tune", "--slurm", "--budget", "10")

    assert "fault=crash: failed." in printed
    assert {row["ranks"] for row in study.rows().values() if row["status"] == "ok"} == {"2"}
    (job,) = {study.record(run)["slurm_job"] for run in study.rows()}
    assert f"as job {job}" in printed
    assert "as job" not in study.call("profsweep", "tune", "--slurm", "--budget", "10")
