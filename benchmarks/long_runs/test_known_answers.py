"""The programs of ../shared/programs with a known step that benchmarks/intervals.py does not run."""

import shutil

import pytest

import profsweep

TORCHRUN = "torchrun --standalone --nproc_per_node=2"


@pytest.fixture
def run(shared, tmp_path, monkeypatch):
    def run(command):
        (name,) = [word for word in command.split() if word.endswith(".py")]
        shutil.copy(shared / "programs" / name, tmp_path)
        result = profsweep.run(command=command, settings={"profilers": "none"}, quiet=True)
        (row,) = result.summary.to_dict("records")
        assert row["status"] == "ok", row["error"]
        return row, result

    monkeypatch.chdir(tmp_path)
    return run


@pytest.mark.parametrize(
    ("command", "column", "true"),
    [
        ("python prefetch.py", "step_ms_mean", 100),
        ("python module_transform.py", "data_wait_pct", 95),
        (f"{TORCHRUN} rank0_eval.py", "step_ms_mean", 25),
        ("python compiled_step.py", "step_ms_mean", 55),
        ("python optimizer_in_backward.py", "step_ms_mean", 55),
        ("python optimizer_slices.py", "step_ms_mean", 52),
    ],
)
def test_the_figure_is_the_true_one(run, command, column, true):
    assert run(command)[0][column] == pytest.approx(true, rel=0.1)


def test_steps_that_drift_never_settle(run):
    assert not run("python uneven.py drift")[0]["steady"]


def test_the_time_goes_to_the_two_slow_lines(run):
    lines = run("python slow_line.py")[1].table("lines")

    assert lines.groupby("function")["host_pct"].sum()[["get_batch", "log_metrics"]].tolist() == pytest.approx(
        [60, 40], abs=6
    )
