"""What a data set holds, and which edits of its loader that rules out."""

import shutil
import sys
import textwrap

import msgspec
import pytest

from profsweep.trials.training.hazards import of_edit
from tests.rig.captures import script
from tests.rig.trainings import training_of

PROGRAM = """
import argparse, functools, random, numpy, torch
SEEN, shared = {{}}, numpy.random.default_rng(0)
class Data(torch.utils.data.Dataset):
    level = 0
    def __init__(self):
        self.rows, self.file = torch.ones(80, 4), None
        self._load()
        {init}
    def _load(self):
        self.count = 80
    def set_level(self, level):
        self.level = level
    @functools.lru_cache(None)
    def decoded(self, index):
        return index
    def __len__(self):
        return self.count
    def __getitem__(self, index):
        {sample}
        return self.rows[index]
settings = argparse.Namespace(noise=0)
def harden():
    adjust(1)
def adjust(level):
    settings.noise = level
def seed_worker(_):
    torch.utils.data.get_worker_info().dataset.rng = numpy.random.default_rng()
data = Data()
for name in ("level", "other"):
    random.count = len(name)
loader = torch.utils.data.DataLoader(data, 8, {options})
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for epoch in range(999):
    {each_epoch}
    for batch in loader:
        model(batch).sum().backward()
        optimizer.step()
"""
OWN = "self.rng = numpy.random.default_rng()"


def hazard_of(data_sets, **edit):
    return of_edit([msgspec.structs.replace(one, **edit) for one in data_sets], data_sets)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("parts", "with_workers", "if_persistent"),
    [
        ({"sample": "numpy.random.rand(); random.random(); self.file = self.file or 'opened'", "init": OWN}, "", ""),
        ({"init": OWN, "sample": "self.rng.random()"}, "generator of its own, `rng`", None),
        ({"sample": "shared.random()"}, "generator of its own, `shared`", None),
        ({"init": "self.steps = [random.Random(1).random]", "sample": "self.steps[0]()"}, "generator", None),
        ({"init": OWN, "sample": "self.rng.random()", "options": "worker_init_fn=seed_worker"}, "", ""),
        ({"sample": "SEEN[index] = 1"}, "changes `SEEN` as it is read", None),
        ({"sample": "self.decoded(index)"}, "changes `decoded` as it is read", None),
        ({"sample": "self.rows[index] = 2"}, "changes `rows` as it is read", None),
        ({"init": "self.file = open(__file__)"}, "an open file, `file`", None),
        ({"each_epoch": "data.set_level(epoch // 500)"}, "", "`level` (train.py:"),
        ({"each_epoch": "if epoch == 500: loader.dataset.rows = data.rows * 2"}, "", "`rows` (train.py:"),
        ({"each_epoch": "if epoch == 500: harden()", "sample": "settings.noise"}, "", "`noise` (train.py:"),
        ({"each_epoch": "if epoch == 500: setattr(data, 'count', 8)"}, "", "`count` (train.py:"),
        ({"init": "self.batch = 1", "sample": "self.batch"}, "", ""),
        ({"sample": "epoch"}, "", "`epoch` changed by the main process"),
    ],
)
def test_what_workers_would_copy_lose_or_miss_is_found(tmp_path, parts, with_workers, if_persistent):
    text = PROGRAM.format(**{"init": "", "sample": "", "options": "", "each_epoch": ""} | parts)
    data_sets = training_of(tmp_path, script(tmp_path, textwrap.dedent(text)), steps=12).data_sets
    found = [hazard_of(data_sets, workers=2), hazard_of(data_sets, workers=2, persistent=True)]

    for hazard, expected in zip(found, (with_workers, if_persistent), strict=True):
        assert expected is None or (expected in hazard.what if expected else hazard is None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "edit", "is_certain"),
    [
        ("curriculum", {"persistent": True}, True),
        ("own_cache", {"workers": 8}, False),
        ("own_generator", {"workers": 1}, True),
    ],
)
def test_the_edit_that_harms_each_shared_program_has_a_hazard(tmp_path, shared, name, edit, is_certain):
    shutil.copy(shared / f"programs/tuning/{name}.py", tmp_path)
    data_sets = training_of(tmp_path, [sys.executable, f"{name}.py"], steps=20).data_sets

    assert hazard_of(data_sets, **edit).is_certain == is_certain
    assert hazard_of(data_sets) is None
