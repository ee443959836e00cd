import sys
from pathlib import Path

import pytest

import profsweep
from profsweep.engine import accounting
from profsweep.results.watched import SlurmRun
from tests.rig.waiting import wait_for
from tests.rig.watched import finish, standing, wait_until

PLANTED = Path(__file__).parents[1] / "rig" / "programs" / "planted.py"


def test_a_requeued_job_on_two_nodes_is_one_story_that_adds_up_to_sacct(slurm, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", slurm.env["PATH"])
    monkeypatch.setenv("OF_THE_SHELL", "1")
    (tmp_path / "job.sbatch").write_text(f"""#!/bin/bash
#SBATCH --nodes=2 --ntasks=2 --time=30 --mem=3G --export=NONE --open-mode=append --output=log
unset SLURM_EXPORT_ENV
export PYTHONPATH=lib
echo "${{OF_THE_SHELL-unset}}"
{slurm.folder}/bin/srun {sys.executable} {PLANTED} $((SLURM_RESTART_COUNT ? 1 : 100000)) save_every=30
""")
    status, output, _ = finish(tmp_path, "sbatch", "--hold", "--parsable", "job.sbatch")
    job, out = output.strip(), tmp_path / "out"
    assert (status, standing(out)["state"], standing(out)["slurm_job"]) == (0, "queued", job)

    slurm.run("scontrol", "release", job)
    now = wait_until(out, lambda now: (now["steps"] or 0) > 40 and now["steps_left"], "steps")
    assert (now["state"], now["steps"] + now["steps_left"]) == ("running", 100_000)
    assert [one.id for one in now["warnings"] if one.id != "watch_missing_ranks"] == ["watch_time_limit_first"]
    (tmp_path / "job.sbatch").unlink()
    slurm.run("scontrol", "requeue", job)
    slurm.start_now(job)
    wait_for(lambda: "COMPLETED" in slurm.run("sacct", "-XnDj", job, "--format=State"), "the end")

    account = profsweep.analyze(out)
    elapsed = sum(map(int, slurm.run("sacct", "-XnDj", job, "--format=ElapsedRaw").split()))
    assert account.hours["seconds"].sum() == pytest.approx(elapsed, abs=3)
    first = account.starts.iloc[0]
    assert (first["ending"], first["slurm_state"], first["hosts"]) == ("killed", "REQUEUED", "n1 n2")
    assert (first["steps"] - first["lost_steps"]) % 30 == 0
    assert len(account.starts) == 2
    assert (tmp_path / "log").read_text().count("unset") == 2

    monkeypatch.setenv("PATH", "")  # at home, what Slurm said is still known
    assert profsweep.analyze(out).starts["slurm_state"].tolist() == ["REQUEUED", "COMPLETED"]


def test_a_step_that_ran_out_of_memory_is_the_jobs_reason(tmp_path, monkeypatch):
    (tmp_path / "sacct").write_text("""#!/bin/sh
echo '7|FAILED|1000|1900|1-00:00:00|billing=8,cpu=8,mem=1.50T,node=4|None'
echo '7.batch|FAILED|1000|1900||cpu=2,mem=384G,node=1|'
echo '7.0|OUT_OF_MEMORY|1002|1899||cpu=8,mem=1.50T,node=4|'
echo '8|CANCELLED by 1000|None|1950|UNLIMITED||None'
""")
    (tmp_path / "sacct").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert accounting.runs_of({"7", "8"}, []) == [
        SlurmRun("7", "OUT_OF_MEMORY", 1000, 1900, 86400, 384 * 1024),
        SlurmRun("8", "CANCELLED", None, 1950),
    ]
