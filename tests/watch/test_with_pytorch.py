import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import profsweep
from profsweep.report.packing import unpacked
from profsweep.trace.watched import read_watched
from tests.rig.notices import ids
from tests.rig.watched import finish, seconds_of, standing

PROGRAMS = Path(__file__).parents[1] / "rig" / "programs"
TOKEN = "hf_" + "qZ3xKd81LmNw7RtYv2BcAe5GhJ9sPu4FoX"
TRAINING = f"""
import time, torch

class Data(torch.utils.data.Dataset):
    def __len__(self):
        return 40

    def __getitem__(self, index):
        time.sleep(0.03 or "{TOKEN}")
        return torch.randn(4)

class SlowToSave:
    def __reduce__(self):
        time.sleep(0.5)
        return int, ()

torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Dropout())
optimizer = torch.optim.AdamW(model.parameters())
loader = torch.utils.data.DataLoader(Data(), shuffle=True, num_workers=1)
for epoch in range(3):
    model.train()
    for batch in loader:
        model(batch).square().sum().backward()
        optimizer.step()
    model.eval()
    with torch.no_grad():
        model(batch)
        time.sleep(0.7)
    torch.save(SlowToSave(), "extra.pt")
    torch.save(model.state_dict(), "last.pt")
print([weight.tolist() for weight in model.parameters()])
"""
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("watched")
    (folder / "train.py").write_text(TRAINING)
    bare = subprocess.Popen([sys.executable, "train.py"], cwd=folder, stdout=subprocess.PIPE, text=True)
    return folder, finish(folder, sys.executable, "train.py"), bare.communicate()[0]


def test_the_weights_are_the_same_to_the_bit(trained):
    _, watched, bare = trained
    assert watched == (0, bare, "")


def test_each_kind_of_time_is_in_its_category(trained):
    out = trained[0] / "out"
    account = profsweep.analyze(out)
    seconds = seconds_of(account)
    # A busy machine only adds to each.
    assert seconds["validation"] >= 2.1 and seconds["checkpoint"] >= 1.5 and seconds["data_wait"] > seconds["steps"] / 4
    assert seconds["compilation"] == 0
    (leader,) = [one for one in read_watched(out).processes if one.record.first_step_unix]
    assert [leader[name].sum() for name in ("steps", "validations", "checkpoints")] == [119, 3, 3]
    assert (leader.record.planned_steps, leader.record.saved[0], standing(out)["steps"]) == (120, 120, 120)
    lines = dict(zip(account.findings["id"], account.findings["lines"], strict=True))
    assert "busy_node" in lines or "train.py:9 in __getitem__" in lines["data_loading"]
    assert account.prediction is None


def test_steps_that_take_the_shortcut_are_counted_like_the_others(tmp_path):
    (tmp_path / "train.py").write_text("""
import sys, time, torch
from torch.utils.checkpoint import checkpoint

class Twice(torch.optim.SGD):
    def step(self):
        other.step()
        super().step()

def train(steps, update, forward=lambda batch: model(batch)):
    for batch in torch.utils.data.DataLoader(torch.ones(2 * steps, 1), 1):
        forward(batch.requires_grad_()).backward()
        train.batches += 1
        if train.batches % 2 == 0:
            update()

def count():
    print(sys.profsweep_step.__self__.count)

model, train.batches = torch.nn.Sequential(torch.nn.Sequential(torch.nn.Linear(1, 1))), 0
optimizer, scaler = torch.optim.SGD(model.parameters(), 0), torch.amp.GradScaler("cpu", enabled=False)
train(500, optimizer.step), count()
train(500, lambda: scaler.step(optimizer)), count()
train(500, optimizer.step, lambda batch: checkpoint(model, batch, use_reentrant=True)), count()
other = torch.optim.SGD(model.parameters(), 0)
train(500, Twice(model.parameters(), 0).step), count()
time.sleep(2.1)
train(500, optimizer.step)
""")
    assert finish(tmp_path, sys.executable, "train.py") == (0, "500\n1000\n1500\n2000\n", "")
    (own,) = read_watched(tmp_path / "out").processes
    # The first step on each new data set does not count for the loader.
    assert (own["steps"].sum(), own.record.feed.epoch_steps) == (2499, pytest.approx(500, rel=0.02))
    phases = [own[f"{phase}_ms"].sum() for phase in ("data", "forward", "backward", "optimizer")]
    assert min(phases) > 0 and sum(phases) < own["step_ms"].sum() - 2000


def test_a_save_on_a_signal_is_a_checkpoint_even_within_the_loader_but_a_data_sets_cache_is_none(tmp_path):
    (tmp_path / "train.py").write_text("""
import signal, sys, torch

class Data(torch.utils.data.Dataset):
    def __getitem__(self, index):
        if index == 50:
            signal.raise_signal(signal.SIGUSR1)
        if index == 60:
            sys.exit(1)
        torch.save(index, "cache.pt")
        return torch.ones(1)

model = torch.nn.Linear(1, 1)
optimizer = torch.optim.SGD(model.parameters(), 0)
signal.signal(signal.SIGUSR1, lambda *_: torch.save(model.state_dict(), "last.pt"))
for batch in torch.utils.data.DataLoader(Data(), sampler=range(100)):
    model(batch).sum().backward()
    optimizer.step()
""")
    assert finish(tmp_path, sys.executable, "train.py") == (1, "", "")
    start = profsweep.analyze(tmp_path / "out").starts.iloc[0]
    assert (start["ending"], start["steps"], start["lost_steps"]) == ("failed", 60, 10)


def test_no_credential_reaches_the_page_or_the_tables(trained):
    out = profsweep.analyze(trained[0] / "out").folder
    page = (out / "report.html").read_text()
    data = unpacked(page.partition('id="study">')[2].partition("<")[0])
    assert all(TOKEN not in text for text in [page, str(data), *map(Path.read_text, out.glob("*.csv"))])


def test_a_studys_prediction_is_shown_beside_what_happened(tmp_path):
    (tmp_path / "train.py").write_text("import time\ndef step(): time.sleep(0.02)\nfor _ in range(60): step()\n")
    settings = {"profilers": "none", "steps": {"skip": 2, "record": 20, "marker": "train:step"}}
    (tmp_path / "config.yaml").write_text(f"command: {sys.executable} train.py 1")
    measured = profsweep.run(tmp_path, settings=settings, quiet=True).summary["step_ms_mean"][0]
    for argument, warned in (("1", []), ("2", ["watch_predicted_otherwise"])):
        finish(tmp_path, sys.executable, "train.py", argument, options=["-o", argument, "--marker", "train:step"])
        account = profsweep.analyze(tmp_path / argument)
        step = account.prediction.set_index("figure").loc["A step"]
        assert (1000 * step["predicted"], ids(account.warnings)) == (pytest.approx(measured), warned)
        assert step["happened"] >= 0.02


def test_on_a_gpu_the_times_are_the_devices_and_nothing_waits_for_it(tmp_path):
    compiler = shutil.which("cc") or pytest.skip("needs a C compiler")
    subprocess.run(
        [compiler, "-shared", "-fPIC", PROGRAMS.with_name("nvml.c"), "-o", tmp_path / "libnvidia-ml.so.1"], check=True
    )
    env = {**os.environ, "LD_LIBRARY_PATH": str(tmp_path), "CUDA_VISIBLE_DEVICES": "1,2"}
    assert finish(tmp_path, sys.executable, PROGRAMS / "simulated_gpu.py", "runs_behind", env=env) == (0, "", "")
    records = read_watched(tmp_path / "out")
    (own,) = records.processes
    steps = own["steps"].sum()
    assert 190 < steps < 200
    assert (own["step_ms"].sum(), own["data_ms"].sum() // steps) == (40 * steps, 5)
    assert records.gpus[0].figures[-1].tolist() == [80, 6144, 500, 100]
