"""Against a stand-in for `dlprof` that drives the real nsys."""

import json
import shutil
import sqlite3
import sys

import pytest

import profsweep
from tests.rig import dlprof
from tests.rig.captures import Capture, script
from tests.rig.notices import ids, told
from tests.rig.sandbox import let_through
from tests.rig.studies import Study

pytestmark = pytest.mark.slow

FLAGS = "option=--reports=summary,expert_systems option=--force=true"
STEPS = "skip=2 record=4"
TOKEN = "k3y-8f41c2d97be05a63"

# Marks its operators as NVIDIA's TensorFlow does. Its loss comes twice in a step, as with accumulated gradients.
GRAPH = """\
import json, os, signal, sys, time
from profsweep.probe.tracers.nvtx import Nvtx

signal.signal(signal.SIGTERM, lambda *_: open("checkpoint", "w").close())
with open("starts.jsonl", "a") as log:
    seen = {name: os.environ.get(name) for name in ("TF_ENABLE_NVTX_RANGES", "MY_TOKEN", "TMPDIR")}
    log.write(json.dumps({"argv": sys.argv[1:], "env": seen}) + "\\n")
nvtx = Nvtx()
while True:
    for node in ["MatMul: dense/MatMul", "Mean: loss/value"] * 2 + ["ResourceApplyAdam: Adam/update"]:
        started = nvtx.start(node.encode())
        time.sleep(0.01)
        nvtx.end(started)
    print("trained")
    sys.profsweep_step()
"""

TORCH = """\
import sys
if "--as-1.13" in sys.argv:
    sys.modules["_profsweep_probe.imports"].after_import("torch.version", lambda m: setattr(m, "__version__", "1.13.1"))
if "--without-apply" in sys.argv:
    sys.modules["_profsweep_probe.frameworks.torch.compat"].MODULE_APPLY.places = ("torch:nn.Module._moved",)
import torch

open("imported", "w").close()
model = torch.nn.Linear(8, 2)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
if "--own-init" in sys.argv:
    import nvidia_dlprof_pytorch_nvtx
    nvidia_dlprof_pytorch_nvtx.init(enable_function_stack=True)
    # This build has no NVTX, so another profiler stands for the probe's emit_nvtx, in which a second one would fail.
    with torch.autograd.profiler.profile(), torch.autograd.profiler.emit_nvtx():
        pass
for batch in torch.utils.data.DataLoader(torch.ones(4000, 8), batch_size=4):
    model(batch).sum().backward()
    optimizer.step()
"""


@pytest.fixture
def env(tmp_path, nsys):
    return dlprof.environment(tmp_path / "bin")


@pytest.fixture
def capture(tmp_path, env):
    def capture(program, *arguments, settings=STEPS, mode="tensorflow2", before=(), **variables):
        command = [*before, *script(tmp_path, program), *arguments]
        return Capture(tmp_path, command, "dlprof", f"{FLAGS} option=--mode={mode} {settings}", env | variables)

    return capture


def lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def calls(analysis):
    return dict(analysis.tables["ops"][["name", "calls"]].itertuples(index=False))


def test_an_endless_program_gives_its_steps_its_operators_and_dlprofs_files(capture, tmp_path):
    arguments = ["two words", "$(touch hit)", "it's", "", "--reports=mine"]
    let_through(tmp_path / "starts.jsonl")
    let_through(tmp_path / "checkpoint")
    run = capture(GRAPH, *arguments, MY_TOKEN=TOKEN, TMPDIR=str(tmp_path)).expect()
    seen = {"TF_ENABLE_NVTX_RANGES": "1", "MY_TOKEN": TOKEN, "TMPDIR": str(tmp_path)}
    assert lines(tmp_path / "starts.jsonl") == [{"argv": arguments, "env": seen}]
    assert [call["probed"] for call in lines(tmp_path / "bin/calls.jsonl")] == [False]
    assert not (tmp_path / "checkpoint").exists()
    assert {path.name for path in run.out.glob("raw/rank0/*")} == {
        *("nsys_profile.nsys-rep", "nsys_profile.sqlite", "dlprof_dldb.sqlite"),
        *("dlprof_summary.csv", "dlprof_expert_systems.csv"),
    }
    assert run.outcome.versions["dlprof"] == "1.8.0"
    assert run.outcome.warnings == []

    export = run.out / "raw/rank0/nsys_profile.sqlite"
    assert TOKEN.encode() not in export.read_bytes()
    assert sqlite3.connect(export).execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    assert run.analysis.metrics["steps"] == 4
    assert run.analysis.metrics["dlprof_iterations"] == "the whole recording"
    assert calls(run.analysis) == {
        "MatMul: dense/MatMul": 8,
        "Mean: loss/value": 8,
        "ResourceApplyAdam: Adam/update": 4,
    }


def test_a_window_in_seconds_is_dlprofs_own_and_its_end_does_not_signal_the_program(capture, tmp_path):
    run = capture(GRAPH, settings="delay=2 duration=5 option=--delay=2 option=--duration=5").expect()
    assert not (tmp_path / "checkpoint").exists()
    metrics = run.analysis.metrics
    assert 1 < metrics["steps"] <= 5000 / 50
    assert metrics["window_ms"] < 10_000


@pytest.mark.parametrize("arguments", [[], ["--own-init"]], ids=["unchanged", "written for DLProf"])
def test_the_pytorch_plug_in_is_started_once(capture, arguments):
    run = capture(TORCH, "--as-1.13", *arguments, mode="pytorch").expect()
    assert run.outcome.warnings == []
    assert run.analysis.metrics["steps"] == 4
    assert calls(run.analysis) == {"torch.nn.functional::linear": 4}
    assert list(run.analysis.tables["op_shapes"]["shapes"]) == ["[[4, 8], [2, 8], [2]]"]
    assert run.analysis.tables["ranges"].set_index("name")["calls"]["DataLoader"] == 4


def test_without_pytorchs_private_name_the_plug_in_starts_after_the_first_step_with_a_notice(capture):
    run = capture(TORCH, "--as-1.13", "--without-apply", mode="pytorch").expect()
    assert (ids(run.outcome.warnings), run.steps()) == (["lost_operator_ranges"], [2, 3, 4, 5])


def test_without_the_plug_in_the_run_goes_on_and_says_what_to_install(capture):
    run = capture(TORCH, "--as-1.13", mode="pytorch", PYTHONPATH="").expect()
    assert ids(run.outcome.warnings) == ["no_dlprof_plug_in"]
    assert run.steps() == [2, 3, 4, 5]


def test_pytorch_2_is_stopped_as_it_is_imported_and_pointed_to_nsys(capture, tmp_path):
    error = capture(TORCH, mode="pytorch").expect("failed").outcome.error
    assert "only PyTorch below 2.0" in error
    assert "Use profiler `nsys`" in error
    assert not (tmp_path / "imported").exists()


def test_a_program_that_fails_is_a_failure_though_dlprof_succeeds(capture):
    error = capture("import sys; print('no such data set'); sys.exit(3)").expect("failed").outcome.error
    assert "exit status 3" in error


def test_an_option_that_dlprof_refuses_is_named(capture):
    error = capture(GRAPH, settings=f"{STEPS} option=--tb_dir=x").expect("failed").outcome.error
    assert "--tb_dir=x" in error


def test_a_missing_dlprof_is_named(capture):
    error = capture(GRAPH, settings="option=executable=no-dlprof").expect("failed").outcome.error
    assert "`no-dlprof` was not found" in error


def test_a_script_does_not_go_on_and_the_trace_is_kept_when_dlprof_fails_to_aggregate(capture):
    run = capture(GRAPH, before=["bash", "-c", '"$@"; touch went-on', "-"], STAND_IN_FAULT="crash").expect()
    assert not (run.folder / "went-on").exists()
    assert told(run.outcome.warnings) == [("dlprof_failed", {"status": 7})]
    assert run.analysis.metrics["steps"] == 4


def test_the_trace_is_kept_when_dlprof_is_still_aggregating_near_the_time_limit(capture):
    run = capture(GRAPH, settings=f"{STEPS} minutes=0.7", STAND_IN_FAULT="hang").expect()
    assert ids(run.outcome.warnings) == ["dlprof_unfinished"]
    assert run.analysis.metrics["steps"] == 4


def test_without_force_an_earlier_copy_stops_the_run_before_it_starts(tmp_path, env):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept/dlprof_dldb.sqlite").write_text("mine")
    run = Capture(tmp_path, script(tmp_path, GRAPH), "dlprof", "option=--force=false option=copy_to=kept", env=env)
    assert "set `dlprof.force: true`" in run.expect("failed").outcome.error
    assert (tmp_path / "kept/dlprof_dldb.sqlite").read_text() == "mine"
    assert not (tmp_path / "starts.jsonl").exists()


def test_a_horovod_study_takes_a_new_key_node_and_range_without_a_second_job(tmp_path, env):
    config = f"""\
        command: horovodrun -np {{{{ ranks }}}} {sys.executable} train.py
        profilers: [dlprof]
        steps: {{skip: 2, record: 4}}
        resources: {{gpus: 0, tasks_per_node: 2, cpus: 2, mem_gb: 1, minutes: 10}}
        dlprof: {{mode: tensorflow2, output_path: Profile, key_node: Adam/update, iter_start: 1, iter_stop: 4}}
    """
    study = Study(tmp_path / "a study", config, env)
    script(study.folder, GRAPH)

    def figures():
        assert not study.in_process(profsweep.run, quiet=True).failed
        [row] = study.rows().values()
        return row["status"], row["ranks"], row["steps"], row["dlprof_iterations"]

    name = "default_dlprof"
    copy = study.folder / "Profile" / name
    earlier = [copy / "dlprof_kernel.csv", copy / "rank1/dlprof_kernel.csv", copy / "rank2/nsys_profile.sqlite"]
    for file in (*earlier, copy / "dlprof_notes.txt"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()

    assert figures() == ("ok", "2", "4", "iterations 1 to 4 of 7")
    for folder in (f"Profile/{name}", f"Profile/{name}/rank1", f"results/runs/{name}/raw/rank1"):
        assert (study.folder / folder / "dlprof_dldb.sqlite").is_file()
    assert not any(file.exists() for file in earlier) and (copy / "dlprof_notes.txt").exists()
    copied = profsweep.analyze(copy, tmp_path / "analysis")
    assert (list(copied.summary["ranks"]), list(copied.table("dlprof_figures")["rank"])) == ([2], [0, 1])

    study.configure(config.replace("Adam/update, iter_start: 1, iter_stop: 4", "loss/value, iter_start: 2"))
    assert figures() == ("ok", "2", "10", "iterations 1 to 4 of 7")

    shutil.rmtree(study.results / "runs" / name / "raw")
    study.configure(config.replace("iter_stop: 4", "iter_stop: 3"))
    assert figures() == ("ok", "2", "3", "iterations 1 to 4 of 7")
    assert study.rows()[name]["dlprof_gpu_util_pct"] == "25.0"
    assert len(study.starts()) == len(lines(tmp_path / "bin/calls.jsonl")) == 2
