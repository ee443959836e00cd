import pytest

import profsweep
from tests.rig.studies import SMALL, Study
from tests.rig.waiting import wait_for

RUN = ("profsweep", "run", "--slurm", "--one-allocation")


def test_one_job_sized_for_the_largest_run_gives_each_run_its_own_share(current_slurm, tmp_path):
    slurm = current_slurm
    config = SMALL.replace("cpus: 1", "cpus: 2") + "command: python work.py\n"
    study = Study(
        tmp_path / "s", config + "include: [{nodes: 1, gpus: 1}, {nodes: 1, gpus: 2}, {nodes: 2, gpus: 2}]", slurm.env
    )
    assert "gpus-2_nodes-2_none done" in study.call(*RUN)

    assert [(row["status"], row["ranks"]) for row in study.rows().values()] == [("ok", n) for n in "124"]
    (job,) = {study.record(run)["slurm_job"] for run in study.rows()}
    asked = wait_for(
        lambda: [row for row in slurm.jobs("JobID", "ReqTRES", "Timelimit") if row["JobID"] == job], "sacct"
    )
    assert asked == [{"JobID": job, "ReqTRES": "billing=4,cpu=4,gres/gpu=4,mem=2G,node=2", "Timelimit": "00:18:00"}]
    alone, first, second, *ranks = (start["env"] for start in study.starts())
    assert {env["SLURMD_NODENAME"] for env in (alone, first, second)} == {"n1"}
    assert (alone["CUDA_VISIBLE_DEVICES"], alone["SLURM_NTASKS"]) == ("0", "1")
    assert sorted((env["SLURMD_NODENAME"], env["SLURM_PROCID"]) for env in ranks) == [
        ("n1", "0"),
        ("n1", "1"),
        ("n2", "2"),
        ("n2", "3"),
    ]


def test_srun_has_no_complaint_about_several_tasks_or_the_job_that_submitted_them(current_slurm, tmp_path):
    config = SMALL.replace("cpus: 1", "cpus: 2, gpus: 2") + "command: python work.py\n"
    study = Study(tmp_path / "s", config + "slurm: {memory_request: mem-per-gpu}", current_slurm.env)
    assert "srun:" not in study.call("salloc", "--mem=100M", *RUN)
    assert [(row["status"], row["ranks"]) for row in study.rows().values()] == [("ok", "2")]


@pytest.mark.parametrize("cause", ["time limit", "pre-emption"])
def test_it_requeues_and_goes_on_with_the_unfinished_runs(slurm, current_slurm, tmp_path, cause):
    slurm = current_slurm if cause == "time limit" else slurm
    config = SMALL + "command: python work.py --fail-if broken-{{ n }} --hold hold-{{ n }}\nsweep: {n: [1, 2, 3, 4]}"
    study = Study(tmp_path / "s", config.replace("cpus: 1", "cpus: 1, partition: cpu"), slurm.env)
    (study.folder / "broken-2").touch()
    (study.folder / "hold-3").touch()
    study.call(*RUN, "--no-wait")
    study.configure("this config is being edited")
    job = wait_for(lambda: study.starts()[2:], "the third capture", 400)[0]["env"]["SLURM_JOB_ID"]
    study.configure(config)
    assert "another invocation" in study.call(*RUN, expect=2)

    if cause == "time limit":
        slurm.run("scontrol", "update", f"jobid={job}", "endtime=now+85")
    else:
        slurm.run("srun", "--partition=urgent", "--nodes=2", "--exclusive", "true")
    slurm.start_now(job)
    (study.folder / "hold-3").unlink()
    wait_for(lambda: not slurm.run("squeue", "-hj", job), "the job's end", 400)

    assert list(study.statuses().values()) == ["ok", "failed", "ok", "ok"]
    assert [start["argv"][-1] for start in study.starts()] == [f"hold-{n}" for n in (1, 2, 3, 3, 4)]
    assert set(profsweep.status(study.folder)["slurm_job"]) == {job}
    # Slurm sets it when the job starts, so the end that this test moves cannot show its harm.
    assert not any("SLURM_JOB_END_TIME" in start["env"] for start in study.starts())


def test_runs_that_need_different_queues_are_refused(slurm, tmp_path):
    config = "command: x\nsweep: {p: [gpu, cpu]}\nresources: {partition: '{{ p }}'}"
    assert "differ in `resources.partition`" in Study(tmp_path / "s", config, slurm.env).call(*RUN, expect=2)
