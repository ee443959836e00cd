"""Batch scripts with real PyTorch ranks on two nodes, in real Apptainer, and under `tune`."""

import json
import shlex
import shutil
import sys

import pytest

from benchmarks.long_runs.test_sandbox import container  # noqa: F401
from tests.rig.captures import PROGRAMS
from tests.rig.sandbox import tree, writes_in
from tests.rig.studies import Study

CONFIG = "script: job.sbatch\nprofilers: [none, torch, nsys]\nsteps: {skip: 14, record: 5}\n"


@pytest.fixture
def study(tmp_path, slurm, nsys):
    study = Study(tmp_path / "study", CONFIG, slurm.env)
    shutil.copy(PROGRAMS / "plain.py", study.folder)
    (study.folder / "epoch-rank0.pt").write_text("a month of training")
    return study


def profile(study, script, ranks):
    (study.folder / "job.sbatch").write_text(f"#!/bin/bash\n{script}\n")
    before = tree(study.folder)
    study.call("profsweep", "run", "--slurm")
    assert tree(study.folder, without=["results"]) == before
    assert [(row["status"], row["ranks"], row["steps"]) for row in study.rows().values()] == [("ok", ranks, "5")] * 3
    for run in study.rows():
        assert writes_in(study.results / "runs" / run, study.folder)["epoch-rank0.pt"] == ("changed", "diverted")


@pytest.mark.parametrize(
    "start",
    [
        "srun torchrun --nnodes 2 --nproc_per_node 2 --rdzv_backend c10d --rdzv_endpoint 127.0.0.1:$MASTER_PORT",
        "srun -n4 --ntasks-per-node=2 bash -c 'RANK=$SLURM_PROCID WORLD_SIZE=4 exec python \"$@\"' -",
        "mpirun --allow-run-as-root --bind-to none -np 4 "
        "bash -c 'RANK=$OMPI_COMM_WORLD_RANK WORLD_SIZE=4 exec python \"$@\"' -",
    ],
    ids=["torchrun", "srun", "mpirun"],
)
def test_four_ranks_on_two_nodes(study, start):
    tasks = 1 if "torchrun" in start else 2
    lines = [
        f"#SBATCH -N2 --ntasks-per-node={tasks}",
        "export MASTER_ADDR=127.0.0.1 MASTER_PORT=$((20000 + RANDOM % 9000)) OMP_NUM_THREADS=1",
        f"{start} plain.py",
    ]
    profile(study, "\n".join(lines), "4")


@pytest.mark.parametrize("start", ["apptainer exec", "srun apptainer exec --cleanenv --containall"])
def test_apptainer_with_the_project_bound_elsewhere(study, container, start):  # noqa: F811
    container = [word for word in container if "nsight" not in word]  # profsweep binds that itself
    lines = [
        "export APPTAINER_BIND=$PWD:/mnt",
        "cp plain.py made_by_the_script.py",
        f"{start} --pwd /mnt {shlex.join(container)} {sys.executable} made_by_the_script.py",
    ]
    (study.folder.parent / "image/mnt").mkdir()
    profile(study, "\n".join(lines), "1")


def test_a_script_is_tuned(study):
    shutil.copy(PROGRAMS.parents[2] / "examples/quickstart/train.py", study.folder)
    (study.folder / "job.sbatch").write_text("#!/bin/bash\n#SBATCH -c4\nsrun -c4 python train.py >train.log\n")
    study.configure("script: job.sbatch")
    study.call("profsweep", "tune", "--slurm", "--exact", "--budget=8")
    assert "--workers" in json.dumps(json.loads((study.results / "tuning.json").read_text())["edits"])
    assert not (study.folder / "train.log").exists()
