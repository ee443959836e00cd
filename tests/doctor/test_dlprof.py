import subprocess
import sys

import pytest

from tests.rig import dlprof

STUDY = "command: python train.py\nprofilers: [dlprof]\nresources: {gpus: 0}\n"


@pytest.fixture
def installed(examine, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", dlprof.environment(tmp_path / "bin")["PATH"])


def test_a_missing_dlprof_is_found_before_the_queue(examine):
    row = examine(STUDY + "dlprof: {mode: tensorflow2, executable: no-dlprof}")[0]
    assert (row["check"], row["status"]) == ("dlprof", "failed")
    assert "`no-dlprof` was not found" in str(row)


def test_pytorch_2_is_pointed_to_nsys(examine, installed):
    row = examine(STUDY)[0]
    assert (row["check"], row["status"]) == ("dlprof and PyTorch", "failed")
    assert "only PyTorch below 2.0" in str(row)
    assert "`nsys`" in row["remedy"]


def test_pytorch_1_passes_once_it_has_the_plug_in(examine, installed, tmp_path):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    [packages] = tmp_path.glob("venv/lib/*/site-packages")
    (packages / "torch.py").touch()
    (packages / "torch-1.13.1.dist-info").mkdir()
    (packages / "torch-1.13.1.dist-info/METADATA").write_text("Name: torch\nVersion: 1.13.1\n")
    study = STUDY + "setup: [source venv/bin/activate]"
    assert [(row["check"], row["status"]) for row in examine(study)] == [("dlprof plug-in", "warning")]
    (packages / "nvidia_dlprof_pytorch_nvtx.py").touch()
    assert examine(study) == []


def test_a_tensorflow_study_is_not_asked_for_pytorch(examine, installed):
    assert examine(STUDY + "dlprof: {mode: tensorflow2}") == []
