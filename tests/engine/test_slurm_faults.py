"""Faults caused for real, on a cluster that has neither accounting nor a sacct command."""

import json
import os
import signal
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.rig.studies import SMALL, Study
from tests.rig.waiting import wait_for

HELD = SMALL + "command: python work.py --hold hold --tag {{ tag }}\nsweep: {tag: [a, b]}\n"
SNAKEMAKE = ("snakemake", "--profile", "slurm")


@pytest.fixture(scope="module")
def cluster(start_cluster):
    return start_cluster(accounting=False)


@pytest.fixture(scope="module")
def env(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("bin")
    kept = []
    for entry in map(Path, cluster.env["PATH"].split(os.pathsep)):
        if not (entry / "sacct").exists():
            kept.append(entry)
            continue
        kept.append(folder)
        for program in entry.iterdir():
            if not program.name.startswith(("sacct", "sshare")) and not os.path.lexists(folder / program.name):
                (folder / program.name).symlink_to(program)
    return cluster.env | {"PATH": os.pathsep.join(map(str, dict.fromkeys(kept)))}


@pytest.fixture
def study(env, tmp_path):
    study = Study(tmp_path / "study", HELD, env)
    (study.folder / "hold").touch()
    return study


def states(study):
    return {row["run"]: row for row in json.loads(study.call("profsweep", "status", "--json"))}


@pytest.mark.parametrize("requeue", [True, False])
def test_a_node_failure_costs_only_the_capture_that_was_running(cluster, study, requeue):
    options = "--nodelist=n2" + ("" if requeue else ", --no-requeue")
    study.configure(HELD.replace("[a, b]", "[a]").replace("cpus: 1", f"cpus: 1, sbatch_args: [{options}]"))
    controller = study.start(*SNAKEMAKE)
    (start,) = study.wait_for_starts(1, controller)
    job = start["env"]["SLURM_JOB_ID"]

    # The node dies with all that runs on it.
    step = next(parent for parent in psutil.Process(start["pid"]).parents() if parent.name() == "slurmstepd")
    for process in [cluster.daemons["n2"], step, *step.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    cluster.daemons["n2"].wait()
    cluster.run("scontrol", "update", "nodename=n2", "state=down", "reason=power")
    (study.folder / "hold").unlink()
    cluster.start_node("n2")
    # It returns to service by itself. Asked for this node alone, sinfo may go on counting the dead job's CPU.
    wait_for(lambda: "n2:idle" in cluster.run("sinfo", "-hN", "-o%N:%T").split(), "the node")

    if requeue:
        cluster.start_now(job)
    else:
        assert controller.wait() == 1
        assert "node" in study.rows()["tag-a_none"]["error"]
        controller = study.start(*SNAKEMAKE)
    assert controller.wait() == 0
    assert study.rows()["tag-a_none"]["steps"] == "3"
    assert len(study.starts()) == 2
    assert not list((study.results / ".profsweep/attempts").iterdir())


def test_an_interrupt_cancels_the_jobs_and_leaves_a_summary(cluster, study):
    controller = study.start(*SNAKEMAKE)
    study.wait_for_starts(2, controller)
    os.killpg(controller.pid, signal.SIGINT)
    assert controller.wait() == 1
    assert cluster.run("squeue", "-h") == ""
    assert ["cancelled" in row["error"] for row in study.rows().values()] == [True, True]
