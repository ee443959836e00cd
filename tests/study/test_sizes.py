"""The runs that `profsweep scale` plans."""

import pytest

from profsweep.errors import ProfsweepError
from profsweep.study.settings import config
from profsweep.study.sizes import plan_sizes

SCRIPT = "#!/bin/bash\n#SBATCH --nodes=2 --gpus-per-node=4 --ntasks-per-node=1 -c 32\nsrun python train.py\n"


@pytest.fixture
def sizes(tmp_path, write):
    def sizes(text, nodes=(), ranks=(), slurm=True):
        write("config.yaml", text)
        write("train.py", "")
        write("job.sbatch", SCRIPT)
        return plan_sizes(
            config.load(tmp_path, tmp_path / "config.yaml"), tmp_path / "results", nodes, ranks, slurm
        ).runs

    return sizes


def shapes(runs, *keys):
    return [tuple(run.record.resources[key] for key in keys) for run in runs]


def test_the_sizes_double_up_to_the_studys_own_and_each_rank_keeps_its_cores(sizes):
    runs = sizes("command: python train.py\nresources: {nodes: 6, gpus: 4, cpus: 32}\nsamples_per_step: 96")

    assert shapes(runs, "nodes", "gpus", "cpus") == [(1, 1, 8), (1, 2, 16), *((nodes, 4, 32) for nodes in (1, 2, 4, 6))]
    assert [run.record.ranks for run in runs] == [1, 2, 4, 8, 16, 24]
    assert {(run.launcher, run.record.profiler, run.record.samples_per_step) for run in runs} == {
        ("srun", "none", None)
    }


@pytest.mark.parametrize(
    ("launcher", "smallest"),
    [
        ("torchrun --nnodes=2 --nproc_per_node 4", "torchrun --nnodes=1 --nproc_per_node 2"),
        (
            "accelerate launch --num_machines 2 --num_processes=8",
            "accelerate launch --num_machines 1 --num_processes=2",
        ),
        ("mpirun -np 8 python", "mpirun -np 2 python"),
    ],
)
def test_a_launchers_own_counts_follow_the_size(sizes, launcher, smallest):
    runs = sizes(f"command: {launcher} train.py --epochs 4\nresources: {{nodes: 2, gpus: 4}}", ranks=[2, 8])

    assert [run.settings["command"] for run in runs] == [f"{one} train.py --epochs 4" for one in (smallest, launcher)]


def test_a_script_keeps_its_task_on_each_node_and_repeats_go_round_the_sizes(sizes):
    runs = sizes("script: job.sbatch\nrepeats: 2", ranks=[2, 8])

    assert shapes(runs, "nodes", "gpus", "tasks_per_node") == [(1, 2, 1), (2, 4, 1)] * 2


def test_samples_that_follow_the_size_are_kept_and_a_sweep_over_gpus_gives_the_largest(sizes):
    runs = sizes('command: python train.py\nsweep: {gpus: [4, 1]}\nsamples_per_step: "{{ 8 * ranks }}"')

    assert [(run.record.resources["gpus"], run.record.samples_per_step) for run in runs] == [(1, 8), (2, 16), (4, 32)]


@pytest.mark.parametrize(
    ("more", "options", "cause"),
    [
        ("", {}, "two sizes or more"),
        ("", {"ranks": [0, 2]}, "from 1 to"),
        ("", {"nodes": [1, 2], "slurm": False}, "need --slurm"),
        ("", {"nodes": [1, 2], "ranks": [4]}, "in pairs"),
        ("resources: {gpus: 4}", {"ranks": [4, 7]}, "7 ranks cannot be spread evenly over 2 nodes"),
        ("sweep: {lr: [1, 2]}", {"ranks": [1, 2]}, "--set sweep.lr="),
        ("total: {epochs: 2, steps: 9}", {"ranks": [1, 2]}, "both `epochs` and `steps`"),
    ],
)
def test_what_cannot_be_scaled_is_refused_with_its_cause(sizes, more, options, cause):
    with pytest.raises(ProfsweepError, match=cause):
        sizes(f"command: python train.py\n{more}", **options)
