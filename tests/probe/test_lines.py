"""Which lines a capture charges. Each program also times its own functions, so that a busy machine changes nothing."""

import gc
import re
import subprocess
import sys
import textwrap
import time

import pytest

from profsweep.probe.collection_log import CollectionLog
from profsweep.probe.events import Events
from profsweep.probe.recorders.lines import _on_host_clock
from tests.rig.captures import Capture, script

PARTS = """
    import ctypes, sys, time
    import numpy as np

    def in_python():
        total = 0
        for number in range(60_000):
            total += number

    def holding_the_interpreter():
        sum(range(1_000_000))

    def in_an_operator(matrix=np.ones((600, 600))):
        return matrix @ matrix

    def in_a_system_call():
        ctypes.CDLL(None).usleep(6000)

    for step in range(10_000):
        for part in (in_python, holding_the_interpreter, in_an_operator, in_a_system_call):
            start = time.perf_counter()
            part()
            print(step, part.__name__, time.perf_counter() - start)
        sys.profsweep_step()
"""


def shares(analysis):
    return analysis.tables["lines"].groupby("function")["host_pct"].sum()


def test_python_long_calls_operators_and_system_calls_each_get_their_true_share(tmp_path):
    run = Capture(tmp_path, script(tmp_path, PARTS), settings="skip=2 record=50").expect()

    timed = [(name, float(time)) for step, name, time in re.findall(r"(\d+) (\w+) (\S+)\n", run.log) if int(step) > 1]
    for name in dict(timed):
        true = 100 * sum(time for own, time in timed if own == name) / sum(time for _, time in timed)
        assert shares(run.analysis)[name] == pytest.approx(true, abs=5), name
    assert run.findings.query("id == 'host_code'").empty, "nothing tells the model from the rest"


@pytest.mark.slow
@pytest.mark.parametrize("profiler", ["none", "torch", "nsys"])
def test_slow_functions_are_named_under_each_profiler(tmp_path, shared, nsys, profiler):
    command = script(tmp_path, (shared / "programs/slow_line.py").read_text())
    run = Capture(tmp_path, command, profiler, "record=30").expect()
    analysis = run.analysis

    step_ms, lines = analysis.metrics["step_ms_mean"], analysis.tables["lines"]
    assert lines[["file", "line", "function", "text"]][:2].to_numpy().tolist() == [
        ["train.py", 5, "get_batch", "time.sleep(0.03)"],
        ["train.py", 9, "log_metrics", "time.sleep(0.02)"],
    ]
    # A busy machine may make either sleep longer.
    assert all(lines["host_pct"][:2] > [3000 / step_ms - 5, 2000 / step_ms - 5])
    assert lines["host_ms"].sum() == pytest.approx(30 * step_ms, rel=0.03)
    assert lines[["gpu_ms", "gpu_idle_ms", "gpu_wait_ms"]].isna().all(axis=None)
    first = run.findings.iloc[0]
    assert (first["id"], first["lines"]) == ("host_code", "train.py:5 in get_batch, train.py:9 in log_metrics")
    assert analysis.tables["call_tree"][["function", "parent"]].fillna(-1)[:2].to_numpy().tolist() == [
        ["<module>", -1],
        ["get_batch", 0],
    ]


def test_an_installed_training_is_the_users_and_the_libraries_that_it_calls_are_not(tmp_path):
    packages = "venv/lib/site-packages"
    script(tmp_path, "import time\ndef wait(): time.sleep(0.02)\n", f"{packages}/helper.py")
    loop = "import sys, helper\ndef fit():\n    while True:\n        helper.wait()\n        sys.profsweep_step()\n"
    script(tmp_path, loop, f"{packages}/weather/training.py")
    command = script(tmp_path, f"import sys; sys.path.append('{packages}'); import weather.training as w; w.fit()")

    first = Capture(tmp_path, command).expect().analysis.tables["lines"].iloc[0]

    assert (first["file"], first["line"], first["text"]) == ("weather/training.py", 4, "helper.wait()")


def test_the_samples_can_be_turned_off(tmp_path):
    run = Capture(tmp_path, [sys.executable, "loop.py"], settings="marker=loop:work lines=false").expect()

    assert run.analysis.tables["lines"].empty


def test_a_devices_backlog_is_known_however_its_clock_is_set_and_drifts():
    lags_ms = [0, 30, 0, 5] * 1000
    stamps = [(n * 10**8, 12345 + round(n * 10**8 * 1.00005) + lag * 10**6) for n, lag in enumerate(lags_ms)]

    issued, reached = _on_host_clock(stamps)

    assert [(late - early) / 1e6 for early, late in zip(issued, reached, strict=True)] == pytest.approx(
        lags_ms, abs=0.05
    )


def test_a_look_at_another_threads_stack_survives_garbage_that_lets_that_thread_go_on():
    """A tensor gives up the interpreter as it is freed. Python 3.11 crashed within some hundred looks."""
    program = """
        import gc, threading, time
        from profsweep.probe import places

        class Garbage:
            def __init__(self):
                self.cycle = self
            def __del__(self):
                time.sleep(1e-5)

        def small(depth):
            return large(depth - 1) if depth else time.sleep(1e-5)

        def large(depth, a=1, b=2, c=3):
            return small(depth)

        def look(at):
            for _ in range(2000):
                Garbage()
                found.update(name for _, _, name in places.stack_of(places.frames_of(at)))

        gc.set_threshold(20)
        found, calls = set(), 0
        looking = threading.Thread(target=look, args=[threading.get_ident()])
        looking.start()
        while looking.is_alive():
            calls += 1
            (small if calls % 3 else large)(calls % 29)
        print("<module>" in found, gc.isenabled())
    """
    done = subprocess.run([sys.executable, "-c", textwrap.dedent(program)], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "True True\n", "")


def test_a_moment_is_known_to_lie_in_a_collection_though_others_have_followed():
    log, moments = CollectionLog(Events(has_marker=False)), []

    class Garbage:
        def __del__(self):
            moments.append(time.perf_counter_ns())

    log.start()
    garbage = Garbage()
    garbage.cycle = garbage
    del garbage
    gc.collect()
    between = time.perf_counter_ns()
    gc.collect(0)
    log.stop()

    assert [log.was_collecting_at(ns) for ns in (*moments, between, time.perf_counter_ns())] == [True, False, False]
