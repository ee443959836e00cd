"""The probe changes neither what a program computes nor what it compiles."""

import re
import subprocess
from pathlib import Path

import pytest

from profsweep import probe
from tests.rig.captures import PROGRAMS, Capture, script
from tests.rig.forks import TRAINING_PYTHON

pytestmark = pytest.mark.slow


@pytest.mark.torch2
@pytest.mark.parametrize("form", ["compiled_step", "in_backward"])
def test_losses_and_compilations_are_those_of_a_bare_run_and_each_iteration_is_a_step(tmp_path, nsys, form):
    command = [TRAINING_PYTHON, PROGRAMS / "seeded.py", form]
    runs = [Capture(tmp_path / profiler, command, profiler) for profiler in ("none", "torch", "nsys")]
    bare = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    for run in runs:
        assert re.findall("loss .* frames", run.expect().log) == bare[:17]
        assert run.analysis.metrics["steps"] == 10
        assert run.analysis.tables["steps"]["step_ms"].min() >= 50


@pytest.mark.torch2
def test_all_of_the_probes_code_is_hidden_from_the_compiler_whichever_folder_it_is_in(tmp_path):
    program = """
        import sys, torch, torch._dynamo
        skip_code = torch._dynamo.eval_frame.skip_code
        torch._dynamo.eval_frame.skip_code = lambda code: print("hidden", code.co_filename) or skip_code(code)
        torch.compile(lambda: None, backend="eager")
        while True:
            sys.profsweep_step()
    """
    log = Capture(tmp_path, script(tmp_path, program)).expect().log

    files = Path(probe.__file__).parent.rglob("*.py")
    with_code = {str(file) for file in files if "def " in file.read_text() and file.parent.name != "boot"}
    assert with_code - set(re.findall("hidden (.*)", log)) == set()
