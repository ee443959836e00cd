"""Windows in steps and in seconds, programs that end early, and programs with a profiler of their own."""

import pytest

from tests.rig.captures import Capture, script
from tests.rig.notices import told

pytestmark = pytest.mark.slow

MARKED = "marker=loop:work"
OWN_PROFILER = """
    import os, torch
    weight = torch.nn.Parameter(torch.ones(1))
    optimizer = torch.optim.SGD([weight], lr=0.1)
    save = torch.profiler.tensorboard_trace_handler(os.path.join("logs", "profiler"))
    schedule = torch.profiler.schedule(wait=1, warmup=1, active=4, repeat=1)
    with torch.profiler.profile(schedule=schedule, on_trace_ready=save) as profiler:
        while True:
            weight.sum().backward()
            optimizer.step()
            profiler.step()
"""


@pytest.fixture(params=["none", "nsys"])
def profiler(request):
    if request.param == "nsys":
        request.getfixturevalue("nsys")
    return request.param


def test_a_program_that_ends_inside_the_window_gives_what_it_had(tmp_path, profiler):
    run = Capture(tmp_path, ["python", "loop.py", "step < 8 or sys.exit()"], profiler, MARKED).expect("partial")

    assert told(run.outcome.warnings) == [("ended_in_window", {"recorded": 3, "wanted": 10})]
    assert run.analysis.metrics["steps"] == 3


def test_the_pytorch_profiler_keeps_the_steps_of_a_program_that_ends_early(tmp_path):
    program = """
        import torch
        model = torch.nn.Linear(1, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for _ in range(4):
            model(torch.ones(1)).backward()
            optimizer.step()
    """
    run = Capture(tmp_path, script(tmp_path, program), "torch", "skip=0").expect("partial")

    assert run.analysis.metrics["steps"] == 4


def test_an_epoch_that_the_program_ends_itself_is_complete(tmp_path):
    run = Capture(tmp_path, ["python", "loop.py", "step < 8 or sys.exit()"], settings=f"epoch=true {MARKED}").expect()

    assert run.steps() == list(range(8))


def test_a_program_that_ends_before_the_window_says_how_far_it_came(tmp_path):
    run = Capture(tmp_path, ["python", "loop.py", "step < 3 or sys.exit()"], settings=MARKED).expect("failed")

    assert "ended after 3 steps, before any was recorded. Lower `steps.skip`" in run.outcome.error


def test_a_window_in_seconds_works_for_any_executable(tmp_path, profiler):
    run = Capture(tmp_path, "sleep 600", profiler, "delay=0.5 duration=1").expect()

    assert run.raw == ["rank0.nsys-rep"] * (profiler == "nsys")
    assert run.analysis.metrics["steps"] is None
    assert run.analysis.metrics["host_memory_mb"] > 0


def test_a_window_in_seconds_holds_the_whole_steps_within_it(tmp_path, profiler):
    run = Capture(tmp_path, "python loop.py", profiler, f"delay=1 duration=3 {MARKED}").expect()

    assert run.steps()[0] > 0
    assert run.analysis.metrics["steps"] == len(run.steps()) > 1


def test_a_window_in_seconds_traces_pytorch_inference_that_has_no_steps(tmp_path):
    program = "import time, torch\nwhile True: torch.ones(4).sum(); time.sleep(0.01)"
    run = Capture(tmp_path, script(tmp_path, program), "torch", "duration=2").expect()

    assert "aten::sum" in set(run.analysis.tables["ops"]["name"])


def test_a_program_that_ends_before_the_delay_fails(tmp_path, profiler):
    run = Capture(tmp_path, "true", profiler, "delay=60 duration=1").expect("failed")

    assert "Lower `steps.delay`" in run.outcome.error


def test_a_program_is_not_stopped_while_it_writes_a_checkpoint(tmp_path):
    program = """
        import time, torch
        class Slow:
            def __reduce__(self):
                time.sleep(4)
                return int, (7,)
        while True:
            torch.save(Slow(), "model.pt")
    """
    Capture(tmp_path, script(tmp_path, program), "torch", "duration=0.5").expect()

    assert (tmp_path / "model.pt").read_bytes().rfind(b"PK\x05\x06") > 0, "the archive has no end"


def test_a_programs_own_traces_are_collected_and_older_ones_left(tmp_path):
    script(tmp_path, "{}", "logs/profiler/yesterday.pt.trace.json")
    run = Capture(tmp_path, script(tmp_path, OWN_PROFILER), "torch", "collect='logs/**/*.pt.trace.json'").expect()

    assert len(run.raw) == 1
    assert run.analysis.metrics["steps"] == 4


def test_a_second_pytorch_profiler_is_named_as_the_cause(tmp_path):
    run = Capture(tmp_path, script(tmp_path, OWN_PROFILER), "torch").expect("failed")

    assert "set `torch.collect`" in run.outcome.error
