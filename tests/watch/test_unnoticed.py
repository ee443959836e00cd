"""Programs that would notice a careless probe. Each prints the same, watched or not."""

import subprocess
import sys

import pytest

from profsweep.trace.watched import read_watched
from tests.rig.watched import finish, standing

pytestmark = pytest.mark.slow

COLLECTING = """
import gc, signal, threading, time

def step():
    time.sleep(0.001)

def interrupt(*_):
    raise TimeoutError

def take_snapshots():
    for _ in range(30):
        list(table.items())

signal.signal(signal.SIGALRM, interrupt)
junk, heard = [[number] for number in range(500_000)], 0
step(), step()
for _ in range(10):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.003)
        gc.collect()
        time.sleep(1)
    except TimeoutError:
        heard += 1
    step()
print("signals heard:", heard)

table = dict.fromkeys(range(200_000))
logger = threading.Thread(target=take_snapshots)
logger.start()
while logger.is_alive():
    table[len(table)] = step()
"""
TRAINING = """
import random, cloudpickle, dill, torch

class Buckets:
    def __iter__(self):
        return iter(random.sample([[0, 1], [2, 3], [4, 5]], 3))

    def __len__(self):
        return len(list(iter(self)))

class Model(torch.nn.Linear):
    def forward(self, batch):
        return (batch @ self.weight.T).square().sum()

class Run:
    made = asked = 0

    @property
    def steps(self):
        self.asked += 1
        return self.made

random.seed(0), torch.manual_seed(0)
model, run = Model(4, 1), Run()
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
loader = torch.utils.data.DataLoader(torch.randn(6, 4), batch_sampler=Buckets())
while run.steps < 30:
    for batch in loader:
        optimizer.zero_grad()
        model(batch).backward()
        optimizer.step()
        run.made += 1
print("asked:", run.asked)
print("weights:", model.weight.tolist())
for library in (cloudpickle, dill):
    with open(library.__name__ + ".pkl", "wb") as file:
        library.dump(model, file)
"""
LOADING = """
import sys, dill, torch
for name in ("cloudpickle", "dill"):
    print(dill.load(open(name + ".pkl", "rb")).train()(torch.ones(4)).item(), "profsweep" in sys.modules)
"""
FROZEN = """
import gc, time, torch
from gc import collect

class Unhashable(type):
    __hash__ = None

class Odd(metaclass=Unhashable):
    pass

odd, model = Odd(), torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
gc.freeze()
torch._dynamo.config.error_on_recompile = True

@torch.compile(backend="eager")
def loss_of(batch):
    hidden = batch.sin()
    gc.collect(0)
    return hidden.cos()

for epoch in range(2):
    model.train()
    for batch in torch.utils.data.DataLoader(torch.ones(10, 4), sampler=list(range(10))):
        model(loss_of(batch)).sum().backward()
        optimizer.step()
        collect()
    model.eval()
    with torch.no_grad():
        model(batch)
        time.sleep(0.5)
"""


def bare(folder, *arguments):
    return subprocess.check_output([sys.executable, *arguments], cwd=folder, text=True)


def test_a_collection_neither_swallows_what_a_signal_handler_raises_nor_lets_another_thread_in(tmp_path):
    (tmp_path / "train.py").write_text(COLLECTING)
    watched = finish(tmp_path, sys.executable, "train.py", options=["--marker", "train:step"])

    assert watched == (0, "signals heard: 10\n", "")
    assert standing(tmp_path / "out")["steps"] >= 12


def test_no_property_or_samplers_length_is_asked_for_and_a_model_saved_with_its_class_loads_without_us(tmp_path):
    (tmp_path / "train.py").write_text(TRAINING)
    trained, loaded = bare(tmp_path, "train.py"), bare(tmp_path, "-c", LOADING)

    assert finish(tmp_path, sys.executable, "train.py") == (0, trained, "")
    assert (bare(tmp_path, "-c", LOADING), standing(tmp_path / "out")["steps"]) == (loaded, 30)


def test_a_frozen_model_is_followed_and_a_compiled_step_that_collects_is_not_compiled_again(tmp_path):
    (tmp_path / "train.py").write_text(FROZEN)
    assert finish(tmp_path, sys.executable, "-Wignore", "train.py") == (0, "", "")

    (leader,) = read_watched(tmp_path / "out").processes
    assert (leader["validations"].sum(), leader.record.warnings) == (2, [])
