"""The probe changes neither what a program computes nor what it compiles."""

import re
import subprocess
import sys

import pytest

from tests.rig.captures import PROGRAMS, Capture

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("form", ["compiled_step", "in_backward"])
def test_losses_and_compilations_are_those_of_a_bare_run_and_each_iteration_is_a_step(tmp_path, nsys, form):
    command = [sys.executable, PROGRAMS / "seeded.py", form]
    runs = [Capture(tmp_path / profiler, command, profiler) for profiler in ("none", "torch", "nsys")]
    bare = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()

    for run in runs:
        assert re.findall("loss .* frames", run.expect().log) == bare[:17]
        assert run.analysis.metrics["steps"] == 10
        assert run.analysis.tables["steps"]["step_ms"].min() >= 50
