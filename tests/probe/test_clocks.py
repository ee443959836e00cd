"""Profiler `none` times the device's work, and not its launches."""

import re
import sys
import time
import types

import numpy as np
import pytest

from profsweep import ProfsweepError
from profsweep.probe.job import Job, Task
from profsweep.probe.parts import Probe
from profsweep.probe.recorders.clocks import JaxClock
from profsweep.probe.tracers import nsys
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


def simulate(folder, variation, **options):
    return Capture(folder, [sys.executable, PROGRAMS / "simulated_gpu.py", variation], **options)


def test_the_peak_before_the_window_is_told_apart(simulated):
    assert simulated.analysis.metrics["process_peak_memory_mb"] == 8192


@pytest.mark.slow
def test_each_replay_of_a_whole_step_is_a_step_on_the_stream_that_replays_it(tmp_path):
    run = simulate(tmp_path, "graph", settings="skip=1 record=12").expect()

    assert [(end - start) / 1e6 for _, start, end in run.record()["steps"]] == [35, 35] + [40] * 10
    assert run.analysis.metrics["peak_memory_mb"] == 8192, "a replay allocates nothing"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variation", "peak_mb"), [("second_device", 3072), ("own_reset", 5120), ("own_allocator", None)]
)
def test_time_and_memory_are_right_however_the_program_handles_its_device(tmp_path, variation, peak_mb):
    metrics = simulate(tmp_path, variation).expect().analysis.metrics

    assert (metrics["step_ms"], metrics["peak_memory_mb"], metrics["gpu_name"]) == (40, peak_mb, "Simulated GPU")


@pytest.mark.slow
def test_a_rank_that_is_halted_has_time_to_wait_for_its_device(tmp_path):
    run = simulate(tmp_path, "backlog", elapsed=530).expect("timeout")

    assert run.steps() == [5, 6, 7, 8]


@pytest.mark.slow
def test_the_peak_of_an_automatic_window_leaves_out_the_steps_that_were_timed_before_it(tmp_path):
    run = simulate(tmp_path, "tries_algorithms", settings="auto trial.kind=same")

    assert run.outcome.status in ("ok", "partial")
    assert (run.record()["gpu"]["window_peak_bytes"], run.analysis.metrics["peak_memory_mb"]) == (6 << 30, 3072)


def test_operator_ranges_give_way_to_a_profiler_that_the_program_starts_later(monkeypatch):
    on = []

    class Ranges:
        def __init__(self, record_shapes=False):
            pass

        def __enter__(self):
            assert not on, "Profiler is already enabled"
            on.append(self)

        def __exit__(self, *_):
            on.remove(self)

    profiler = types.SimpleNamespace(emit_nvtx=Ranges, profile=types.SimpleNamespace(_prepare_trace=lambda: None))
    autograd = types.SimpleNamespace(profiler=profiler, _profiler_enabled=lambda: False)
    cuda = types.SimpleNamespace(is_initialized=lambda: True)
    monkeypatch.setitem(sys.modules, "torch", types.SimpleNamespace(cuda=cuda, autograd=autograd))
    monkeypatch.setattr(nsys, "Nvtx", object)
    nsys.create(Probe(Job(task=Task(tracer_options={"triggers": False})), ""), "").prepare()
    assert len(on) == 1

    with (own := Ranges()):
        assert on == [own]


@pytest.mark.slow
@pytest.mark.parametrize("variation", ["assert", "assert_raised"])
def test_the_program_is_blamed_for_its_error_on_the_device_whoever_meets_it_first(tmp_path, variation):
    error = simulate(tmp_path, variation).expect("failed").outcome.error

    assert error.startswith("The program") and "device-side assert" in error and "probe" not in error


@pytest.mark.slow
def test_the_finished_steps_are_saved_where_the_device_waits_for_ever(tmp_path):
    run = simulate(tmp_path, "stuck").expect("failed")

    assert run.steps() == [5, 6, 7, 8]
    assert run.outcome.error.endswith("the other rank has gone")


@pytest.mark.slow
def test_a_trace_without_kernels_of_a_program_that_used_a_gpu_gives_no_figures(tmp_path):
    run = simulate(tmp_path, "", profiler="torch").expect()

    with pytest.raises(ProfsweepError, match=r"used a GPU \(Simulated GPU\), but its trace shows no work"):
        assert not run.analysis


def test_jax_steps_that_end_while_the_clocks_thread_waits_keep_their_length():
    ready = types.SimpleNamespace(is_ready=lambda: True, block_until_ready=lambda: None)
    tick = types.SimpleNamespace(lower=lambda _: tick, compile=lambda: lambda _: ready)
    jax = types.SimpleNamespace(local_devices=lambda: [0], jit=lambda _: tick, device_put=lambda *_: 0)
    clock, launches = JaxClock(jax), []
    for _ in range(200):
        sum(range(20_000))  # keeps the interpreter to itself
        launches.append(time.perf_counter_ns())
        clock.stamp()

    ends = list(map(clock.read(), range(200)))
    assert min(np.diff(ends)) > min(np.diff(launches)) / 10


@pytest.mark.slow
@pytest.mark.other_framework
def test_a_jax_program_may_set_a_mesh_of_several_devices(tmp_path):
    program = """
        import jax
        jax.set_mesh(jax.make_mesh((2,), ("data",)))
        weights = jax.device_put(jax.numpy.ones(8), jax.P("data"))
        @jax.jit
        def step(weights):
            return weights * 0.9
        while True:
            weights = step(weights)
    """
    env = {"XLA_FLAGS": "--xla_force_host_platform_device_count=2"}
    run = Capture(tmp_path, script(tmp_path, program), settings="marker=train:step", env=env).expect()

    assert (run.analysis.metrics["steps"], run.analysis.metrics["timing_source"]) == (10, "device_events")


@pytest.mark.slow
@pytest.mark.other_framework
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
    run = Capture(tmp_path, script(tmp_path, program), settings="skip=2 record=6 marker=train:step").expect()

    assert (run.analysis.metrics["steps"], run.analysis.metrics["timing_source"]) == (6, "device_events")
    launches = sorted(map(float, re.findall(r"launched in (\S+)", run.log)))
    assert run.analysis.metrics["step_ms"] > 5 * launches[len(launches) // 2]
