"""Unedited JAX and Keras programs under `xprof`, on a real cluster."""

import json
import shutil
import subprocess

import pytest

from profsweep.results.tables import read_table
from tests.rig.captures import PROGRAMS
from tests.rig.peers import xprof_python
from tests.rig.studies import Study

CONFIG = """
    command: python with_{name}.py
    profilers: [xprof]
    resources: {{gpus: 0, cpus: 8, mem_gb: 4, minutes: 10}}
    steps: {{skip: 2, record: 8, marker: {marker}}}
"""


@pytest.fixture(scope="module")
def runs(slurm, tmp_path_factory):
    runs = {}
    for name, marker in (("jax", "with_jax:train_step"), ("keras", "null")):
        study = Study(tmp_path_factory.mktemp(name), CONFIG.format(name=name, marker=marker), slurm.env)
        shutil.copytree(PROGRAMS, study.folder, dirs_exist_ok=True)
        study.snakemake("slurm")
        runs[name] = study.results / "runs/default_xprof"
    return runs


def test_jaxs_steps_are_the_devices_and_hold_its_operators(runs):
    steps, ops = (read_table(runs["jax"] / f"{name}.csv") for name in ("steps", "ops"))
    timed = json.loads((runs["jax"] / "probe/rank0.json").read_text())["steps"]

    assert list(steps["step_ms"]) == pytest.approx([(end - start) / 1e6 for _, start, end in timed])
    assert len(steps) == 8
    assert max(ops["calls"]) == 8 and min(ops["calls"]) >= 7, "the probe hears of a step's end a moment late"
    assert all("jit_train_step/" in name for name in ops["name"])
    assert ops["self_host_ms"].sum() > 0.3 * steps["step_ms"].sum()


def test_kerass_steps_each_hold_two_batches_operators(runs):
    steps, ops = (read_table(runs["keras"] / f"{name}.csv") for name in ("steps", "ops"))
    backward = ops[ops["name"].str.contains("MatMul: gradient_tape/")]

    assert len(steps) == 8
    assert (len(backward), set(backward["calls"]), set(backward["type"])) == (3, {16}, {"matmul"})


@pytest.mark.parametrize("name", ["jax", "keras"])
def test_the_real_xprof_opens_what_was_captured(runs, name):
    code = (
        "import sys; from xprof.convert.raw_to_tool_data import xspace_to_tool_data as convert;"
        "print(convert(sys.argv[1:], 'trace_viewer', {})[0])"
    )
    (file,) = runs[name].glob("raw/plugins/profile/*/*.xplane.pb")
    shown = json.loads(subprocess.check_output([xprof_python(), "-c", code, shutil.copy(file, runs[name].parents[2])]))

    assert sum(event.get("name", "").startswith("profsweep:step#") for event in shown["traceEvents"]) == 8
