"""Versions of nsys differ, and some hang."""

import os

import pytest

from profsweep.capture.profilers import Setup
from profsweep.capture.profilers import nsys as profiler
from profsweep.postprocess.run_tables import analyse_into
from profsweep.results.record import RunRecord
from tests.rig.captures import Capture, script

METRICS = ["--gpu-metrics-devices=all", "--gpu-metrics-frequency=100", "--sample=none"]


@pytest.fixture
def older_nsys():
    return os.environ.get("PROFSWEEP_TEST_OLDER_NSYS") or pytest.skip("needs nsys 2024.3 in PROFSWEEP_TEST_OLDER_NSYS")


def flags(folder, executable, first=True):
    made = profiler.Nsys(Setup(folder, 0, True, False, [f"executable={executable}", *METRICS], first))
    return [word for word in made.wrap(["true"], dict(os.environ))[0] if word.startswith(("--gpu", "--sample"))]


@pytest.mark.parametrize(("first", "expected"), [(True, METRICS), (False, ["--sample=none"])])
def test_one_task_of_a_host_samples_the_gpus_counters(tmp_path, nsys, first, expected):
    assert flags(tmp_path, nsys, first) == expected


def test_an_older_nsys_gets_the_option_as_it_spells_it(tmp_path, older_nsys):
    assert flags(tmp_path, older_nsys) == ["--gpu-metrics-device=all", *METRICS[1:]]


@pytest.mark.slow
@pytest.mark.parametrize(("window", "steps"), [("skip=2 record=4", 4), ("auto", 10), ("duration=1", 3)])
def test_an_older_nsys_captures_each_kind_of_window(tmp_path, older_nsys, window, steps):
    settings = f"marker=loop:work {window} option=executable={older_nsys}"
    run = Capture(tmp_path, "python loop.py", "nsys", settings)
    if run.outcome.error.startswith("nsys has crashed"):  # this version does so in one of some hundred starts
        run = Capture(tmp_path / "again", "python loop.py", "nsys", settings)

    assert run.expect().outcome.versions["nsys"].startswith("2024.3")
    analysis = analyse_into(run.out, RunRecord("run", "point", "nsys"), {"nsys": older_nsys})
    assert analysis.metrics["steps"] >= steps


@pytest.mark.slow
def test_a_hung_nsys_ends_the_run_and_is_its_cause(tmp_path, nsys):
    """The real one is frozen, before the window and within it."""
    freeze = """
        import os, psutil
        def freeze():
            task = next(one for one in psutil.Process().parents() if "task" in one.cmdline())
            for process in task.children(recursive=True):
                if process.name().startswith("nsys"):
                    process.suspend()
    """
    runs = []
    for step in (1, 8):
        script(tmp_path / str(step), freeze, "frost.py")
        command = ["python", "loop.py", f"step != {step} or __import__('frost').freeze()"]
        runs.append(Capture(tmp_path / str(step), command, "nsys", "marker=loop:work"))

    for run in runs:
        assert run.expect("failed").outcome.error.startswith("nsys hung")
