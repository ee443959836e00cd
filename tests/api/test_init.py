import csv
import subprocess

import pytest

import profsweep
from tests.rig.captures import PROGRAMS


def test_a_new_study_is_valid_and_no_file_is_ever_replaced(tmp_path):
    profsweep.init(tmp_path)
    assert len(profsweep.plan(tmp_path)) == 4

    (tmp_path / "config.yaml").write_text("command: mine")
    (tmp_path / "train.py").unlink()
    with pytest.raises(profsweep.ProfsweepError, match="would be overwritten"):
        profsweep.init(tmp_path)
    assert (tmp_path / "config.yaml").read_text() == "command: mine"
    assert not (tmp_path / "train.py").exists()


def study_from(script, folder, slurm, *options):
    """The one row that its study gives on Slurm."""
    for command in (["init", folder, "--from", script], ["run", "-c", folder, "--slurm", "--profiler=none", *options]):
        done = subprocess.run(["profsweep", *command], env=slurm.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    with (folder / "results/summary.csv").open(newline="") as file:
        [row] = csv.DictReader(file)
    return row


@pytest.mark.parametrize(
    "start", ["srun --label python", "srun torchrun --nnodes=$SLURM_NNODES --nproc_per_node=$GPUS"]
)
def test_a_batch_script_runs_on_two_nodes_from_a_study_elsewhere(slurm, tmp_path, start):
    (tmp_path / "my code").mkdir()
    (tmp_path / "my code/train.py").symlink_to(PROGRAMS / "plain.py")
    (tmp_path / "my code/job.sh").write_text(
        "#!/bin/bash\n#SBATCH -N 2 --ntasks-per-node=1\n#SBATCH --gres=gpu:1 --time=10:00:00\n"
        f"GPUS=1\n{start} train.py\ndate\n"
    )
    row = study_from(tmp_path / "my code/job.sh", tmp_path / "study", slurm, "--set=steps.record=3")
    assert (row["status"], row["ranks"], row["host"]) == ("ok", "2", "n1,n2")


def test_a_script_that_breaks_a_limit_of_the_site_gives_a_study_to_mend(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("PROFSWEEP_SITE", "lumi")
    (tmp_path / "job.sh").write_text("#SBATCH --gpus-per-node=16\npython t.py")
    assert tmp_path / "study/config.yaml" in profsweep.init(tmp_path / "study", from_script=tmp_path / "job.sh")
    assert "Correct this before it can run" in capsys.readouterr().err
    with pytest.raises(profsweep.ProfsweepError, match="Keep one"):
        profsweep.init(tmp_path / "other", example="aifs", from_script=tmp_path / "job.sh")


def test_the_shared_batch_script_keeps_its_request_and_runs(shared, slurm, tmp_path):
    # Its program joins no process group, so only one copy of it can be captured.
    row = study_from(shared / "programs/job.sbatch", tmp_path, slurm, "--set=resources.nodes=1", "--set=steps.record=3")
    assert row["status"] == "ok"
    script = profsweep.plan(tmp_path)["script"][0]
    for option in ("--account=proj123", "--nodes=2", "--gpus-per-node=4", "--time=00:20:00"):
        assert f"#SBATCH {option}\n" in script
