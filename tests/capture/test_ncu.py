"""Real ncu judges our options, and a stand-in takes its place where a GPU would be needed."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from profsweep.analysis.gpu.kernel_names import classify
from profsweep.capture.profilers import Setup
from profsweep.capture.profilers.ncu import Ncu, name_pattern
from profsweep.results.tables import read_table
from tests.rig.captures import Capture, script
from tests.rig.made_traces import TorchTrace
from tests.rig.sandbox import let_through
from tests.rig.studies import Study

REPORT = "traces/ncu/a40-julia.ncu-rep"
STEPS = """
    import itertools, os, profsweep
    for step in itertools.count():
        print(f"rank {os.environ.get('RANK', 0)} step {step}", flush=True)
        profsweep.step()
"""
STAND_IN = """\
#!/bin/bash
[[ $1 == --version ]] && echo "Version 2026.1.0.0" && exit
printf '%s\\n' "$@" >"{folder}/words"
cp "{report}" "${{1#--export=}}"
while [[ $1 == -* ]]; do shift; done
"$@"
"""


@pytest.fixture
def without_gpu(shared, tmp_path):
    """The variables under which ncu and CUDA's driver are stand-ins."""
    (folder := tmp_path / "stand-ins").mkdir()
    (folder / "ncu").write_text(STAND_IN.format(folder=tmp_path, report=shared / REPORT))
    (folder / "ncu").chmod(0o755)
    source = Path(__file__).parents[1] / "rig/cuda.c"
    subprocess.run(["gcc", "-shared", "-fPIC", "-o", folder / "libcuda.so.1", source], check=True)
    return {"PATH": f"{folder}:{os.environ['PATH']}", "LD_LIBRARY_PATH": str(folder)}


def test_one_step_of_one_rank_is_measured_and_no_step_is_timed(tmp_path, without_gpu):
    settings = "skip=3 record=4 launcher=srun"
    run = Capture(tmp_path, script(tmp_path, STEPS), "ncu", f"{settings} ranks=2", without_gpu, tasks=2).expect()

    said = re.findall(r"measuring \w+|rank 0 step \d+", run.log)
    assert said[said.index("measuring starts") :][:4] == [
        "measuring starts",
        "rank 0 step 3",
        "measuring stops",
        "rank 0 step 4",
    ]
    assert (run.log.count("measuring"), run.raw) == (2, ["rank0.ncu-rep"])
    assert (run.analysis.metrics["kernels"], run.analysis.metrics.get("step_ms")) == (2, None)


def test_real_ncu_accepts_our_command_line_and_its_want_of_a_gpu_is_named(tmp_path, ncu):
    def capture(name, options):
        settings = f"skip=1 record=2 option=executable={ncu} {options}"
        return Capture(tmp_path / name, "python loop.py", "ncu", f"marker=loop:work {settings}").expect("failed")

    run, wrong = capture("ours", "option=--cache-control=none"), capture("wrong", "option=--no-such-option=1")

    assert "unrecognised option" in wrong.log
    assert "unrecognised" not in run.log and "argument" not in run.log
    assert re.search("NVIDIA (GPU|driver)", run.outcome.error), run.log


@pytest.mark.parametrize("lock", ["nsight-compute-lock", "nvidia/nsight_compute/lock.GPU-1"])
def test_the_program_keeps_its_temporary_folder_unless_ncu_could_not_lock_there(tmp_path, lock):
    def temporary_folder():
        profiler = Ncu(Setup(tmp_path, 0, True, "steps", ["executable=env"]))
        return Path(profiler.wrap(["python"], {"TMPDIR": str(shared)})[1]["TMPDIR"])

    shared = tmp_path / "tmp"
    (shared / lock).parent.mkdir(parents=True)
    (shared / lock).touch()
    assert temporary_folder() == shared

    # Permissions do not stop root, but nobody can open a folder for writing.
    (shared / lock).unlink()
    (shared / lock).mkdir()
    assert temporary_folder() == tmp_path / "ncu"
    assert (tmp_path / "ncu").is_dir()


def test_real_ncu_selects_by_our_pattern(shared, ncu):
    def selected(*kernels, count=10, launches=300):
        traced = [{"name": name, "short_name": name, "calls": calls} for name, calls in kernels]
        pattern = f"--kernel-name=regex:{name_pattern(traced, count, launches)}"
        command = [ncu, "--import", shared / REPORT, "--kernel-name-base=mangled", pattern, "--csv", "--page=raw"]
        return re.findall(r'"(julia\w+)\(', subprocess.run(command, capture_output=True, text=True).stdout)

    first, second = "julia__5_6739", "julia_bb_4477"
    assert selected() == selected((second, 1), (first, 1)) == [first, second]
    assert selected((second, 1), (first, 1), count=1) == selected((second, 400), (first, 1)) == [second]
    assert selected((f"{second}<Int8x4>", 1), (f"{first}<Float16>", 1)) == [second]
    assert selected(("bb_4477", 1)) == [], "a part of a word is another kernel's name"


@pytest.mark.parametrize(
    "function",
    [
        "ncclDevKernel_AllReduce_Sum_f32_RING_LL",
        "rccl_main_kernel",
        "mscclKernel_Sum",
        "nvshmemi_proxy_rma",
        "cross_device_reduce_1stage",
        "userbuffers_fp16_sum_inplace",
        "twoShotAllReduceKernel",
        "multimem_all_gather_kernel",
    ],
)
def test_a_communication_kernel_is_never_selected(function):
    assert classify(function).family == "communication"
    for traced in ([], [{"name": function, "short_name": function, "calls": 1}]):
        assert not re.search(name_pattern(traced, 10, 300), f"_Z{len(function)}{function}Pv")


@pytest.mark.slow
def test_a_study_measures_its_traces_costliest_kernels_and_gives_that_run_the_counters(tmp_path, without_gpu):
    config = """
    command: python train.py
    profilers: [ncu, torch, none]
    torch: {collect: "*.trace"}
    ncu: {kernels: 1}
    steps: {skip: 1, record: 3}
    """
    study = Study(tmp_path / "study", config, os.environ | without_gpu)
    trace = (
        TorchTrace()
        .steps(0, 100, 200)
        .kernel(10, 20, "small", launch=2)
        .kernel(110, 190, "julia_bb_4477(int)", launch=102)
    )
    trace.save(study.folder / "made.json")
    script(
        study.folder,
        "\n    import shutil; shutil.copy('made.json', 'own.trace')" + STEPS.replace("itertools.count()", "range(20)"),
    )
    let_through(tmp_path / "words")
    study.call("profsweep", "run")

    assert ")((?=(.*13)?julia_bb_4477))\n--launch-count=300\n" in (tmp_path / "words").read_text()
    rows, kernels = study.rows(), read_table(study.results / "runs/default_torch/kernels.csv")
    assert list(kernels["tensor_active_pct"].round(1).fillna(-1)) == [53.8, -1]
    assert (round(float(rows["default_torch"]["measured_kernel_pct"])), rows["default_ncu"]["step_ms"]) == (89, "")
    assert list(read_table(study.results / "points.csv").dropna(subset="step_ms")["profiler"]) == ["torch", "none"]

    (study.folder / "made.json").unlink()
    study.call("profsweep", "run", "--rerun", "default_torch", expect=1)
    waiting = json.loads((study.results / "runs/default_ncu/latest-attempt/run.json").read_text())
    assert (waiting["status"], "default_torch, which failed" in waiting["error"]) == ("failed", True)
