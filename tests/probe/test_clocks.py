"""Profiler `none` times the device's work, and not its launches."""

import re
import sys

import pytest

from tests.rig.captures import PROGRAMS, Capture, script


@pytest.fixture(scope="module")
def simulated(tmp_path_factory):
    return Capture(tmp_path_factory.mktemp("gpu"), [sys.executable, PROGRAMS / "simulated_gpu.py"]).expect()


def test_steps_and_data_wait_are_those_of_the_device(simulated):
    metrics = simulated.analysis.metrics

    assert (metrics["steps"], metrics["timing_source"]) == (10, "device_events")
    assert (metrics["step_ms"], metrics["step_ms_max"], metrics["data_wait_pct"]) == (40, 40, 12.5)


def test_the_device_is_waited_for_only_at_the_edges_of_the_window(simulated):
    assert re.findall(r"synchronised at (\S+)", simulated.log) == ["200.0", "600.0"]


def test_the_gpu_and_its_memory_are_known_without_a_trace(simulated):
    expected = {"gpu_name": "Simulated GPU", "peak_memory_mb": 3072, "reserved_memory_mb": 4096, "gpu_memory_mb": 16384}

    assert {name: simulated.analysis.metrics[name] for name in expected} == expected
    assert simulated.analysis.tables["devices"][list(expected)].to_dict("records") == [expected]
    assert simulated.analysis.metrics["compute_pct"] is None


@pytest.mark.slow
def test_steps_of_a_jitted_jax_function_last_as_long_as_its_work_and_not_its_launch(tmp_path):
    program = """
        import time, jax
        def step(weights):
            return jax.lax.fori_loop(0, 10, lambda _, product: product @ product, weights)
        step = jax.jit(step)
        weights = jax.numpy.eye(512)
        while True:
            start = time.monotonic()
            weights = step(weights)
            print("launched in", 1000 * (time.monotonic() - start), "ms")
    """
    run = Capture(tmp_path, script(tmp_path, program), task="--skip 2 --record 6 --marker train:step").expect()

    assert (run.analysis.metrics["steps"], run.analysis.metrics["timing_source"]) == (6, "device_events")
    launches = sorted(map(float, re.findall(r"launched in (\S+)", run.log)))
    assert run.analysis.metrics["step_ms"] > 5 * launches[len(launches) // 2]
