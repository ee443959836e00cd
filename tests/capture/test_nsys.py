"""Versions of nsys differ, and some hang or fail to start."""

import json
import os
import subprocess
import sys

import pytest

from profsweep.capture.profilers import Setup
from profsweep.capture.profilers import nsys as profiler
from profsweep.capture.verdict import PROFILER_FAILED
from profsweep.postprocess.run_tables import analyse_into
from profsweep.results.record import RunRecord
from tests.rig.captures import Capture, script
from tests.rig.nsys import failing_at_first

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
@pytest.mark.parametrize(("window", "steps"), [("skip=2 record=4", 4), ("auto", 10), ("duration=3", 3)])
def test_an_older_nsys_captures_each_kind_of_window(tmp_path, older_nsys, window, steps):
    settings = f"marker=loop:work {window} option=executable={older_nsys}"
    run = Capture(tmp_path, "python loop.py", "nsys", settings)
    if run.outcome.error.startswith("nsys has crashed"):  # this version does so in one of some hundred starts
        run = Capture(tmp_path / "again", "python loop.py", "nsys", settings)

    assert run.expect().outcome.versions["nsys"].startswith("2024.3")
    analysis = analyse_into(run.out, RunRecord("run", "point", "nsys"), {"nsys": older_nsys})
    assert analysis.metrics["steps"] >= steps


@pytest.mark.parametrize("window", ["skip=2 record=4", "duration=3"])
def test_an_nsys_that_ends_before_it_has_started_the_program_is_started_again(tmp_path, nsys, window):
    settings = f"marker=loop:work {window} {failing_at_first(tmp_path, nsys, 2)}"
    run = Capture(tmp_path, "python loop.py", "nsys", settings).expect()

    assert (run.raw, run.outcome.warnings) == (["rank0.nsys-rep"], [])


def test_an_nsys_that_never_starts_the_program_is_the_cause(tmp_path, nsys):
    run = Capture(tmp_path, "python loop.py", "nsys", f"marker=loop:work {failing_at_first(tmp_path, nsys, 99)}")

    assert run.expect("failed").outcome.error == f"{PROFILER_FAILED} The last line of job.log is: End of file"


@pytest.mark.parametrize(
    ("window", "step"),
    [("skip=4 record=6", 1), ("skip=4 record=6", 7), ("duration=60", 400), ("delay=60 duration=1", 1)],
)
def test_an_nsys_that_crashes_while_the_program_runs_is_the_cause(tmp_path, nsys, window, step):
    crash = """
        import contextlib, psutil
        def crash():
            task = next(one for one in psutil.Process().parents() if "task" in one.cmdline())
            for process in task.children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    if "--start-agent" in process.cmdline():
                        process.kill()
    """
    script(tmp_path, crash, "agent.py")
    command = ["python", "loop.py", f"step != {step} or __import__('agent').crash()"]
    run = Capture(tmp_path, command, "nsys", f"marker=loop:work {window}")

    assert (run.outcome.status, run.survivors()) == ("failed", [])
    assert run.outcome.error.startswith("nsys has crashed in its own background process.")


def test_a_program_that_fails_at_once_is_not_started_again(tmp_path, nsys):
    run = Capture(tmp_path, ["sh", "-c", "echo no data; echo ------; exit 1"], "nsys").expect("failed")

    assert run.outcome.error == "The program ended with exit status 1. The last line of job.log is: no data"
    assert run.log.count("no data") == 1


@pytest.mark.parametrize("temporary", [{}, {"TMPDIR": "/tmp/a b'$c"}])
def test_the_program_gets_its_own_variables_and_arguments(tmp_path, nsys, temporary):
    (tmp_path / "start.bash").write_text("echo read by bash")
    own = {"BASH_ENV": f"{tmp_path}/start.bash", "not.a.name": "1", "BASH_FUNC_module%%": "() {  :\n}", **temporary}
    made = profiler.Nsys(Setup(tmp_path, 0, True, False, ["--sample=none"]))
    tell = "import json, os, sys; open('told', 'w').write(json.dumps([sys.argv[1:], dict(os.environ)]))"
    command, variables = made.wrap([sys.executable, "-c", tell, "$HOME *", ""], {"PATH": os.defpath, **own})
    said = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    arguments, seen = json.loads((tmp_path / "told").read_text())
    assert (arguments, "read by bash" in said) == (["$HOME *", ""], False)
    assert {name: seen[name] for name in seen if name in (*own, "TMPDIR")} == own


@pytest.mark.slow
def test_a_hung_nsys_ends_the_run_and_is_its_cause(tmp_path, nsys):
    """The real one is frozen, before the window and within it."""
    freeze = """
        import contextlib, psutil
        def freeze():
            task = next(one for one in psutil.Process().parents() if "task" in one.cmdline())
            for process in task.children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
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
