"""Skipping ahead from an automatic window, which alone takes ten seconds."""

import os

import pytest

import profsweep
from tests.capture.test_skip_ahead import VALIDATES_AND_SAVES, course_of, loop, with_total
from tests.rig.captures import Capture, script

READS_FILES = """
import glob, time, torch
class Files(torch.utils.data.Dataset):
    names = sorted(glob.glob("data/*"))
    def __len__(self):
        return len(self.names)
    def __getitem__(self, index):
        before = stored()
        open(self.names[index], "rb").read()
        time.sleep(0.1 * (stored() > before))  # a slow disk
        return torch.ones(4)
def stored():
    return int(open("/proc/self/io").read().split()[9])
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
loader = torch.utils.data.DataLoader(Files())
while True:
    for batch in loader:
        model(batch).sum().backward()
        time.sleep(0.02)
        optimizer.step()
"""


def test_a_long_validation_closes_the_window_and_is_cut(tmp_path):
    run = Capture(tmp_path, loop(tmp_path, VALIDATES_AND_SAVES), settings="auto skip_ahead=true").expect()

    analysis = with_total(run, epochs=10)
    assert 20 < course_of(run).pauses[0].seconds < 30 and len(analysis.tables["modules"])
    assert analysis.metrics["total_s"] == pytest.approx(10 * 254, rel=0.1)
    assert analysis.metrics["at_least"] is False


def test_a_repeat_starts_as_cold_and_later_epochs_count_as_cached(tmp_path):
    (tmp_path / "data").mkdir()
    for number in range(1500):
        with (tmp_path / "data" / str(number)).open("wb") as file:
            file.write(bytes(1 << 18))
            file.flush()
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    script(tmp_path, READS_FILES)
    (tmp_path / "config.yaml").write_text("command: python train.py\nprofilers: none\nrepeats: 2")

    summary = profsweep.run(tmp_path).summary

    assert summary["step_ms_mean"].tolist() == pytest.approx([123, 123], rel=0.1)
    assert summary["first_epoch_s"].tolist() == pytest.approx([184, 184], rel=0.1)
    assert summary["epoch_s"].tolist() == pytest.approx([33, 33], rel=0.2)
    assert (1024 * summary["request_mem_gb"] > 1.2 * summary["job_host_memory_mb"] + 350).all()
