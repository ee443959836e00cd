"""A batch script under profsweep, beside the same script as sbatch runs it."""

import json
import re
import shutil
import subprocess

import pytest

import profsweep
from tests.rig import launchers
from tests.rig.captures import PROGRAMS
from tests.rig.sandbox import tree
from tests.rig.studies import Study

RANKS = {
    "cpu_masks_dropped": 4,
    "deepspeed_hostfile": 8,
    "launcher_unknown_by_name": 8,
    "one_gpu_per_task": 4,
    "random_rendezvous_id": 8,
    "srun_options_in_variables": 8,
}
# What differs between any two jobs.
OF_THE_JOB = re.compile(
    r"_|SHLVL|OLDPWD|SLURM_(JOB_?ID|TASK_PID|.*PORT|STEP_?ID|JOB_(START|END)_TIME)|SLURM_PRIO_PROCESS|MASTER_PORT"
    r"|TORCHELASTIC_(RUN_ID|ERROR_FILE)"
)
# What the probe and the sandbox need: their own, the trackers', and MPI's between fences.
OURS = re.compile(
    r"PROFSWEEP_.*|LD_PRELOAD|TMPDIR|TORCHINDUCTOR_CACHE_DIR|(WANDB|NEPTUNE|SWANLAB|COMET|CLEARML)_.*"
    r"|OMPI_MCA_.*|UCX_.*|FI_SHM_DISABLE_CMA|MPIR_CVAR_CH4_CMA_ENABLE|PSM2_KASSIST_MODE"
)


@pytest.fixture(scope="module")
def cluster(start_cluster):
    return start_cluster(accounting=False, cpus=32)


@pytest.fixture
def study(tmp_path, cluster):
    (tmp_path / "seen").mkdir()
    launchers.install(tmp_path / "study")
    shutil.copy(PROGRAMS / "telling.py", tmp_path / "study/fit.py")
    env = cluster.env | {"SEEN": str(tmp_path / "seen"), "PATH": f"{tmp_path}/study/bin:{cluster.env['PATH']}"}
    return Study(tmp_path / "study", "script: job.sbatch", env)


def configure(study, script):
    settings = "profilers: [none]\nsteps: {skip: 1, record: 3}\ncapture: {writable: [../seen], inspect: false}"
    study.configure(f"script: {script}\n{settings}")


def seen_by_ranks(study):
    files = list((study.folder.parent / "seen").glob("*.json"))
    ranks = [json.loads(file.read_text()) for file in files]
    for file in files:
        file.unlink()
    for rank in ranks:
        rank["env"] = {k: v for k, v in rank["env"].items() if not OF_THE_JOB.fullmatch(k) and not OURS.fullmatch(k)}
    return sorted(ranks, key=lambda rank: [rank["env"].get(name) for name in ("SLURM_PROCID", "RANK")])


def submit_plainly(study, *words):
    """`sbatch --wait` looks at the queue ever more seldom, so the end is asked for here."""
    submit = ["sbatch", "--parsable", f"--output={study.folder.parent}/plain.log", *words]
    job = subprocess.check_output(submit, cwd=study.folder, env=study.env, text=True).strip()
    wait = f'while [ -n "$(squeue -hj {job})" ]; do sleep 0.3; done'
    subprocess.run(["sh", "-c", wait], env=study.env, check=True)
    return seen_by_ranks(study)


def without_node_order(ranks):
    """In a c10d rendezvous, either node may come first."""
    for rank in ranks:
        rank["env"] = {k: v for k, v in rank["env"].items() if k not in ("RANK", "ROLE_RANK", "GROUP_RANK")}
    return ranks


# benchmarks/long_runs has the two with torchrun, which is slow to start.
@pytest.mark.parametrize("name", list(RANKS)[:4])
def test_each_rank_gets_what_it_gets_under_sbatch(study, shared, name):
    compare_with_sbatch(study, shared, name)


def compare_with_sbatch(study, shared, name):
    shutil.copyfile(shared / f"programs/scripts/{name}.sbatch", study.folder / "job.sbatch")
    configure(study, "job.sbatch")
    before = tree(study.folder)
    study.call("profsweep", "run", "--slurm")
    assert tree(study.folder, without=["results"]) == before
    [row], profiled = study.rows().values(), seen_by_ranks(study)
    assert (row["status"], int(row["ranks"]), len(profiled)) == ("ok", RANKS[name], RANKS[name])
    assert without_node_order(profiled) == without_node_order(submit_plainly(study, "job.sbatch"))


def test_an_array_that_resubmits_itself_is_one_job(study, cluster):
    (study.folder / "train.log").write_text("a month of output")
    (study.folder / "job.sbatch").write_text(
        "#!/bin/bash\n#SBATCH -J mine --array=4-9 --requeue\n"
        "own=$(scontrol show job $SLURM_JOB_ID | awk -F= '/Command=/ { print $2 }')\n"
        "next=$(sbatch --parsable --dependency=afterany:$SLURM_JOB_ID $own)\n"
        "scontrol requeue $SLURM_JOB_ID; scancel $SLURM_JOB_ID\n"
        "mkdir new && cd new\n"
        'srun -o ../train.log python ../fit.py "$1" $own $SLURM_JOB_NAME $SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_COUNT\n'
    )
    configure(study, "job.sbatch 'a b'")
    jobs = set(cluster.run("squeue", "-h", "-t", "all", "-o", "%A").split())
    study.call("profsweep", "run", "--slurm")
    assert len(set(cluster.run("squeue", "-h", "-t", "all", "-o", "%A").split()) - jobs) == 1
    [rank] = seen_by_ranks(study)
    assert (rank["argv"], rank["folder"]) == (
        ["a b", f"{study.folder}/job.sbatch", "mine", "4/6"],
        f"{study.folder}/new",
    )
    held = {one["figures"]["program"] for one in study.record("default_none")["warnings"] if one["id"] == "held_back"}
    assert held == {"sbatch", "scontrol", "scancel"}
    assert (study.folder / "train.log").read_text() == "a month of output"

    with (study.folder / "job.sbatch").open("a") as script:
        script.write("echo edited\n")
    assert list(profsweep.plan(study.folder, slurm=True)["needs"]) == ["capture"]


def test_in_a_shared_allocation_a_script_has_its_own_share_and_binding_and_a_crash_ends_it(study):
    (study.folder / "job.sbatch").write_text(
        "#!/bin/bash\n#SBATCH -N2 --ntasks-per-node=2 --gpus-per-task=1\n"
        "nodes=$(scontrol show hostnames | wc -l)\n"
        "srun sh -c '[ $SLURM_PROCID != 3 ] || exec python -c 1/0; exec python fit.py $0' $nodes/$SLURM_GPUS_ON_NODE\n"
    )
    configure(study, "job.sbatch\nsweep: {nodes: [1, 2]}")
    study.call("profsweep", "run", "--slurm", "--one-allocation", expect=1)
    small, large = study.rows().values()
    assert (small["status"], small["ranks"], small["host"]) == ("ok", "2", "n1")
    assert (large["status"], "ZeroDivisionError" in large["error"]) == ("failed", True)
    ranks = [rank for rank in seen_by_ranks(study) if rank["argv"] == ["1/2"]]
    assert [rank["env"]["CUDA_VISIBLE_DEVICES"] for rank in ranks] == ["0", "1"]
