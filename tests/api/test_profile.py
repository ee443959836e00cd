import shutil
import threading
import time

import pytest

import profsweep
from profsweep.postprocess.run_tables import analyse_run
from tests.rig.studies import without_snakemake

pytestmark = pytest.mark.slow

SMALL = {"steps": {"skip": 1, "record": 4}, "resources": {"cpus": 1, "mem_gb": 2}}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@without_snakemake()
def test_a_training_function_is_stopped_and_its_tables_returned():
    def train(width):
        import torch

        model = torch.nn.Linear(width, width)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        while True:
            model(torch.ones(2, width)).sum().backward()
            optimizer.step()

    result = profsweep.profile(train, args=[8], settings=SMALL, quiet=True)
    assert list(result.summary["steps"]) == [4]
    assert result.table("ops").set_index("name").loc["aten::addmm", "calls"] == 4

    folder = result.folder / "runs/default_torch"
    before = (folder / "ops.csv").read_text()
    shutil.rmtree(folder / "raw")
    analyse_run(folder, {})
    assert (folder / "ops.csv").read_text() == before


@without_snakemake()
def test_a_function_that_marks_its_own_step_is_not_marked_twice():
    def infer(ms):
        time.sleep(ms / 1000)
        profsweep.step()

    sweep = {"ms": 20, "include": [{"ms": 30}]}
    steps = profsweep.profile(infer, sweep=sweep, profiler="none", settings=SMALL).table("steps")
    assert (steps.groupby("run")["step_ms"].min() >= [20, 30]).all()


@pytest.mark.parametrize("where", ["here", "slurm"])
def test_each_call_of_another_function_is_a_step_and_swept_values_keep_their_types(where, request, monkeypatch):
    if where == "slurm":
        monkeypatch.setenv("PATH", request.getfixturevalue("slurm").env["PATH"])
    scale = 0.001
    result = profsweep.profile(
        lambda ms: time.sleep(sum(ms) * scale),
        sweep={"ms": [(5, 5), (30, 30)]},
        profiler="none",
        settings=SMALL,
        slurm=where == "slurm",
    )
    assert list(result.summary["steps"]) == [4, 4]
    assert (result.summary["step_ms"] >= [10, 60]).all()
    assert len(set(profsweep.status(result.folder)["slurm_job"]) - {""}) == (where == "slurm")


def test_a_function_that_cannot_travel_is_explained():
    lock = threading.Lock()
    with pytest.raises(profsweep.ProfsweepError, match="cannot be sent to another process"):
        profsweep.profile(lambda: lock.locked())
