"""However a capture ends, it says why, keeps what it had and leaves nothing behind."""

import signal

import pytest

from tests.rig.captures import Capture
from tests.rig.notices import figures_of, ids
from tests.rig.waiting import wait_for

pytestmark = pytest.mark.slow

MARKED = "marker=loop:work"
# The last part of a limit is kept for reports, so this one stops the program after about six seconds.
SHORT_LIMIT = 534


def loop(code):
    return ["python", "loop.py", code]


def test_a_crash_gives_its_exception_and_keeps_the_report(tmp_path, nsys):
    run = Capture(tmp_path, loop("step < 8 or {}['weights']"), "nsys", MARKED).expect("failed")

    assert (
        run.outcome.error
        == "The program ended with exit status 1 after 8 steps. Its first error was: KeyError: 'weights'"
    )
    assert run.raw == ["rank0.nsys-rep"]


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        (loop("import anemoi"), "failed", "cannot import the module 'anemoi'"),
        (loop("os.abort()"), "failed", "killed by SIGABRT"),
        (loop("os.kill(os.getpid(), 9)"), "failed", "SIGKILL, which often means that the host ran out of memory."),
        (loop("sys.exit('the config has no data set')"), "failed", "last line of job.log is: the config has no data"),
        (loop("step < 8 or os._exit(0)"), "failed", "os._exit"),
        (loop("raise RuntimeError('CUDA out of memory. Tried to allocate 2 GiB')"), "out_of_memory", "GPU ran out"),
        (["bash", "-c", "python loop.py 'step < 8 or 1 / 0'; true"], "failed", "ZeroDivisionError"),
        (["aifs-train"], "failed", "`aifs-train` could not be started: it was not found"),
    ],
    ids=["import", "signal", "killed", "message", "os._exit", "memory", "hidden by a wrapper", "no program"],
)
def test_each_way_to_fail_has_its_status_and_cause(tmp_path, command, status, cause):
    assert cause in Capture(tmp_path, command, settings=MARKED).expect(status).outcome.error


@pytest.mark.parametrize("hang", ["time.sleep(600)", "sum(range(10**13))"], ids=["in Python", "outside Python"])
def test_a_hang_is_stopped_before_the_limit_and_located(tmp_path, hang):
    run = Capture(tmp_path, loop(f"step < 8 or {hang}"), settings=MARKED, elapsed=SHORT_LIMIT).expect("timeout")

    assert "The program hung" in run.outcome.error
    assert "rank 0 was at loop.py:5 in work" in run.outcome.error


def test_a_slow_program_gives_the_steps_that_fit_in_the_limit(tmp_path):
    run = Capture(tmp_path, "python loop.py", settings=f"{MARKED} record=1000000", elapsed=SHORT_LIMIT).expect(
        "partial"
    )

    assert ids(run.outcome.warnings) == ["out_of_time_in_window"]
    assert run.analysis.metrics["steps"] == len(run.steps()) > 0


def test_an_endless_program_without_steps_is_told_to_name_one(tmp_path):
    assert "steps.marker" in Capture(tmp_path, "python loop.py", elapsed=SHORT_LIMIT).expect("timeout").outcome.error


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_cancelled_capture_runs_the_sites_last_command_and_no_handler_of_the_programs(tmp_path, number):
    code = "import signal; signal.signal(15, lambda *_: open('requeued', 'w')); open('started', 'w')"
    run = Capture(tmp_path, loop(code), settings=f"{MARKED} record=1000000 writable=[.] after='[touch resumed]'")
    wait_for((tmp_path / "started").exists, "the program")
    run.process.send_signal(number)

    assert "cancelled" in run.expect("failed").outcome.error
    assert [(tmp_path / name).exists() for name in ("resumed", "requeued")] == [True, False]


def test_the_program_does_not_outlive_a_killed_supervisor(tmp_path):
    run = Capture(tmp_path, loop("open('started', 'w')"), settings=f"{MARKED} record=1000000 writable=[.]")
    wait_for((tmp_path / "started").exists, "the program")
    run.process.kill()

    wait_for(lambda: not run.survivors(), "the task and the program to end")
    assert run.outcome.status == "failed"


def test_a_daemon_that_the_program_started_keeps_nobody_waiting(tmp_path, nsys):
    code = "step or os.system('setsid --fork nohup sleep 900'); step < 7 or sys.exit()"

    assert Capture(tmp_path, loop(code), "nsys", MARKED).expect("partial").raw == ["rank0.nsys-rep"]


def test_the_sites_last_command_runs_even_if_its_first_fails(tmp_path):
    run = Capture(tmp_path, "python loop.py", settings=f"{MARKED} before=[/bin/false] after='[touch resumed]'")

    assert "before the capture failed: /bin/false" in run.expect("failed").outcome.error
    assert (tmp_path / "resumed").exists()


def test_raw_files_are_written_to_scratch_and_then_moved(tmp_path, nsys):
    run = Capture(tmp_path, "python loop.py", "nsys", f"{MARKED} scratch='$LOCAL/deep er'", {"LOCAL": str(tmp_path)})

    assert f"{tmp_path}/deep er/profsweep-" in run.expect().log
    assert not list((tmp_path / "deep er").iterdir())
    assert sorted(path.name for path in run.out.iterdir()) == [
        "capture.json",
        "job.json",
        "job.log",
        "output",
        "probe",
        "raw",
        "samples",
        "window.json",
        "writes.csv",
    ]


def test_scratch_that_the_node_lacks_is_a_warning(tmp_path):
    run = Capture(tmp_path, "python loop.py", settings=f"{MARKED} scratch='$NO_SUCH_DISK/work'").expect()

    assert figures_of(run.outcome.warnings, "no_scratch")["wanted"] == "$NO_SUCH_DISK/work"


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("option=--no-such-thing=1", "does not accept '--no-such-thing=1'"),
        ("option=executable=nsys-2019", "`nsys-2019` was not found"),
    ],
)
def test_an_nsys_that_cannot_start_is_explained(tmp_path, nsys, option, cause):
    assert cause in Capture(tmp_path, "python loop.py", "nsys", f"{MARKED} {option}").expect("failed").outcome.error
