"""Profiler `popvision` through the whole pipeline, with the stand-in SDK."""

import json
import os
import shutil

import pytest

import profsweep
from profsweep.postprocess.load_results import load_run
from profsweep.postprocess.run_tables import analyse_run
from profsweep.results.files import read_record
from profsweep.results.tables import read_table
from tests.rig import poplar
from tests.rig.notices import ids_without_noise
from tests.rig.studies import Study

pytestmark = pytest.mark.slow

SMALL = f"""
poplar: {{sdk: {poplar.SDK}}}
resources: {{ipus: 2, cpus: 1, mem_gb: 1, minutes: 5}}
steps: {{skip: 2, record: 8}}
"""
NO_STEPS = """\
import popart
engine = popart.InferenceSession("cluster_1", run_ms=30)
for _ in range(5):
    engine.run()
"""
VALIDATES = """\
import poptorch
train, test = poptorch.trainingModel({}), poptorch.inferenceModel({"run_ms": 100, "compute": [30]})
while True:
    test()
    train()
"""
INFERS = "import poptorch\nmodel = poptorch.inferenceModel({})\nwhile True:\n    model()\n"
# What each case changes, by the name of its run.
CASES = {
    "own_options": {"options": '{"debug.instrument": "true", "autoReport.directory": "elsewhere"}', "pvti": True},
    "bad_options": {"options": "autoReport.all=true"},
    "no_execution": {"options": '{"autoReport.outputExecutionProfile": "false"}'},
    "no_profile": {"options": '{"autoReport.all": "false"}', "program": "no_steps.py"},
    "too_large": {"program": "train.py always_live_kb=500 more_on_tile_7_kb=90"},
    "no_ipu": {"ipus": 0},
    "few_ipus": {"ipus": 1},
    "no_sdk": {"sdk": "/no/sdk"},
    "not_enabled": {"sdk": "empty.sh"},
    "no_pva": {"python": "/no/such/python"},
    "no_steps": {"program": "no_steps.py"},
    "validates": {"program": "validates.py"},
    "infers": {"program": "infers.py"},
}
USUAL = {"program": "train.py", "options": "", "pvti": False, "ipus": 4, "python": "python", "sdk": str(poplar.SDK)}


def study_in(folder, config):
    study = Study(folder, config, os.environ | poplar.machine(folder))
    programs = {"train": poplar.PROGRAM, "no_steps": NO_STEPS, "validates": VALIDATES, "infers": INFERS}
    for name, code in programs.items():
        (folder / f"{name}.py").write_text(code)
    return study


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    config = """
command: python train.py run_ms={{ ms }} ipus=2 compute=[6000,6000]
sweep: {ms: [20, 200]}
profilers: [none, popvision]
popvision: {sample_seconds: 0.05}
env: {POPTORCH_CACHE_DIR: cache, TF_POPLAR_FLAGS: --executable_cache_path=cache --max_compilation_threads=4}
samples_per_step: 64
"""
    study = study_in(tmp_path_factory.mktemp("sweep"), config + SMALL)
    study.in_process(profsweep.run, quiet=True)
    return study, study.profsweep("run")


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    config = f"""
command: python {{{{ case.program | args }}}}
sweep: {{case: {json.dumps([{"name": name} | USUAL | changes for name, changes in CASES.items()])}}}
profilers: [popvision]
env: {{POPLAR_ENGINE_OPTIONS: "{{{{ case.options }}}}", STAND_IN_IPUS: "{{{{ case.ipus }}}}"}}
popvision: {{system_analyser: "{{{{ case.pvti }}}}", python: "{{{{ case.python }}}}", runs: 3}}
samples_per_step: 64
"""
    study = study_in(tmp_path_factory.mktemp("cases"), config + SMALL)
    (study.folder / "empty.sh").touch()
    assert study.in_process(profsweep.run, settings={"poplar": {"sdk": "{{ case.sdk }}"}}, quiet=True).failed
    return {row["param.case.name"]: (row, study.results / "runs" / run) for run, row in study.rows().items()}


def test_an_endless_unchanged_program_leaves_a_whole_profile_in_raw(sweep):
    study, _ = sweep
    assert set(study.statuses().values()) == {"ok"}
    files = {path.name for path in (study.results / "runs/ms-20_popvision/raw/rank0/training").iterdir()}
    assert files == {"profile.pop", "archive.a", "debug.cbor", "framework.json", "app.json"}
    assert study.record("ms-20_popvision")["versions"]["poplar"] == "3.3.0"


def test_executable_caches_are_off_only_where_a_profile_is_made(sweep):
    def seen(run):
        variables = json.loads((sweep[0].results / "runs" / run / "output/seen.json").read_text())
        return variables["POPTORCH_CACHE_DIR"], variables["TF_POPLAR_FLAGS"]

    assert seen("ms-20_popvision") == (None, "--max_compilation_threads=4")
    assert seen("ms-20_none") == ("cache", "--executable_cache_path=cache --max_compilation_threads=4")


def test_calls_of_the_model_are_timed_under_both_profilers(sweep):
    study, printed = sweep
    rows = study.rows()
    assert {row["steps"] for row in rows.values()} == {"8"}
    assert all(float(row["step_ms"]) >= float(row["param.ms"]) for row in rows.values())
    assert rows["ms-20_none"]["tile_memory_pct"] == ""
    assert rows["ms-20_popvision"]["overhead_pct"] != ""
    assert "ms=20" in printed and "IPU" in printed


def test_the_summary_has_memory_cycles_latency_and_throughput(sweep):
    row = sweep[0].rows()["ms-200_popvision"]
    wanted = {"ipus": 2, "tile_peak_kb": 310, "ipu_compute_pct": 60, "ipu_latency_ms_mean": 300}
    wanted |= {"ipu_latency_ms_max": 400, "ipu_samples_per_s": 64 / 0.3}
    assert {name: float(row[name]) for name in wanted} == pytest.approx(wanted)
    assert row["gpu_util_pct"] == ""
    assert ids_without_noise(load_run(sweep[0].results / "runs/ms-200_popvision").warnings) == []


def test_gc_monitor_is_sampled_for_the_programs_own_ipus_alone(sweep):
    row = sweep[0].rows()["ms-200_popvision"]
    assert [row[name] for name in ("ipus_attached", "ipu_temperature_c", "ipu_board_power_w")] == ["2", "41.5", "120.5"]
    assert len(read_table(sweep[0].results / "runs/ms-200_popvision/ipu_samples.csv")) > 1


def test_a_run_is_analysed_and_compared_again_without_the_sdk(sweep, tmp_path):
    runs = sweep[0].results / "runs"
    moved = shutil.copytree(runs / "ms-200_popvision", tmp_path / "moved")
    (row,) = profsweep.analyze(moved, tmp_path / "out").summary.to_dict("records")
    assert (row["profiler"], row["steps"], row["tile_peak_kb"]) == ("popvision", 8, 310)
    sweep[0].profsweep("compare", str(runs / "ms-20_popvision"), str(moved), "--fail-over", "50", expect=1)


def test_a_run_whose_profile_was_deleted_keeps_its_figures_when_it_is_analysed_again(sweep, tmp_path):
    run = shutil.copytree(sweep[0].results / "runs/ms-200_popvision", tmp_path / "run")
    before = read_record(run / "analysis.json")["metrics"]
    shutil.rmtree(run / "raw")
    analyse_run(run, {})
    assert read_record(run / "analysis.json")["metrics"] == before
    assert list(profsweep.analyze(run, tmp_path / "out").summary["tile_peak_kb"]) == [310]


def test_the_users_engine_options_are_kept_except_for_the_folder(cases):
    row, folder = cases["own_options"]
    options = json.loads(json.loads((folder / "output/seen.json").read_text())["POPLAR_ENGINE_OPTIONS"])
    assert options.pop("autoReport.directory") != "elsewhere"
    assert options == {
        "autoReport.all": "true",
        "autoReport.executionProfileProgramRunCount": "3",
        "debug.allowOutOfMemory": "true",
        "debug.instrument": "true",
    }
    assert "autoReport.directory in POPLAR_ENGINE_OPTIONS was replaced" in row["warnings"]


def test_the_system_analyser_is_on_only_when_asked(cases):
    assert len(list(cases["own_options"][1].glob("raw/rank0/*.pvti"))) == 1
    assert json.loads((cases["no_pva"][1] / "output/seen.json").read_text())["PVTI_OPTIONS"] is None


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ("bad_options", "POPLAR_ENGINE_OPTIONS must be a JSON object"),
        ("no_sdk", "There is no Poplar SDK at /no/sdk."),
        ("not_enabled", "the Poplar SDK is not enabled"),
        ("no_ipu", "gc-monitor says: No partition is configured"),
        ("few_ipus", "`resources.ipus` is 2, but gc-monitor lists 1"),
    ],
)
def test_what_cannot_work_fails_before_the_program_starts(cases, case, cause):
    row, folder = cases[case]
    assert row["status"] == "failed" and cause in row["error"]
    assert "training starts" not in (folder / "job.log").read_text()


def test_a_program_that_leaves_no_profile_has_failed(cases):
    row, _ = cases["no_profile"]
    assert row["status"] == "failed" and "wrote no report" in row["error"]


def test_a_compile_that_runs_out_of_memory_still_gives_its_memory_tables(cases):
    row, folder = cases["too_large"]
    assert (row["status"], row["finding"], row["tiles_out_of_memory"]) == ("out_of_memory", "ipu_tile_memory", "1")
    assert (row["step_ms"], row["ipu_compute_pct"], row["ipu_board_power_w"], row["warnings"]) == ("",) * 4
    fullest = read_table(folder / "ipu_tiles.csv").iloc[0]
    assert (fullest["tile"], fullest["peak_kb"], fullest["headroom_kb"]) == (7, 700, -76)
    assert (folder / "raw/rank0/training/profile.pop").is_file()


def test_without_pva_the_profile_and_the_timing_are_kept(cases):
    row, folder = cases["no_pva"]
    assert (row["status"], row["steps"], row["tile_peak_kb"]) == ("ok", "8", "")
    assert row["warnings"].count("`pva` could not be imported") == 1
    assert (folder / "raw/rank0/training/profile.pop").is_file()


def test_a_profile_without_execution_gives_memory_alone(cases):
    row, _ = cases["no_execution"]
    assert (row["status"], row["tile_peak_kb"], row["ipu_compute_pct"]) == ("ok", "310.0", "")
    assert "records no execution" in row["warnings"]


def test_a_program_with_no_steps_to_see_is_timed_by_its_profile(cases):
    row, _ = cases["no_steps"]
    assert (row["status"], row["steps"], row["timing_source"]) == ("ok", "3", "trace")
    assert (float(row["step_ms"]), float(row["step_ms_max"]), float(row["samples_per_s"])) == (30, 60, 1600)
    assert "the probe saw no step" in row["warnings"]


def test_inference_is_validation_in_a_program_that_trains_and_the_step_in_any_other(cases):
    (mixed, folder), (inference, _) = cases["validates"], cases["infers"]
    assert (mixed["steps"], inference["steps"]) == ("8", "8")
    assert read_table(folder / "steps.csv")["paused_ms"].min() >= 100
    engines = read_table(folder / "ipu_engines.csv")
    assert dict(zip(engines["name"], engines["analysed"], strict=True)) == {
        "rank0/inference": False,
        "rank0/training": True,
    }


@pytest.mark.parametrize(
    ("changes", "wanted"),
    [
        ({}, {"poplar": "ok", "pva": "ok", "ipus": "ok"}),
        ({"poplar": None}, {"poplar": "failed"}),
        ({"env": {"POPLAR_ENGINE_OPTIONS": "[1]"}}, {"poplar": "failed"}),
        ({"popvision": {"python": "false"}, "resources": {"ipus": 8}}, {"pva": "warning", "ipus": "warning"}),
    ],
)
def test_doctor_checks_the_sdk_pva_and_the_ipus(tmp_path, monkeypatch, changes, wanted):
    study_in(tmp_path, "command: python train.py\nprofilers: [popvision]" + SMALL)
    monkeypatch.setenv("STAND_IN_IPUS", "4")
    checks = profsweep.doctor(tmp_path, settings=changes, slurm=False, quiet=True)
    assert dict(checks.set_index("check")["status"][list(wanted)]) == wanted


def test_a_window_in_seconds_ends_a_program_with_no_steps_in_good_order(tmp_path):
    study = study_in(tmp_path, "command: python no_steps.py\nprofilers: [popvision]" + SMALL)
    (tmp_path / "no_steps.py").write_text(NO_STEPS.replace("for _ in range(5)", "while True"))
    study.in_process(profsweep.run, settings={"steps": {"skip": None, "record": None, "delay": 0, "duration": 4}})
    row = study.rows()["default_popvision"]
    assert (row["status"], row["tile_peak_kb"]) == ("ok", "310.0")


@pytest.mark.skipif(not shutil.which("mpirun"), reason="needs Open MPI")
def test_poprun_gives_each_instance_its_own_profile_under_slurm(tmp_path, start_cluster):
    slurm = start_cluster(accounting=False, other_gres=["ipu:4"])
    config = "site: graphcore-slurm\ncommand: python both.py\nlauncher: poprun"
    study = study_in(
        tmp_path, config + SMALL.replace("cpus: 1", "cpus: 2, tasks_per_node: 2").replace("minutes: 5", "minutes: 3")
    )
    # With PyTorch loaded and no process group, only PopDist can say how many instances there are.
    (tmp_path / "both.py").write_text("import torch\nimport train\n")
    study.env = slurm.env | poplar.machine(tmp_path)
    study.snakemake("slurm")
    rows = study.rows()
    assert [(row["status"], row["ranks"], row["steps"]) for row in rows.values()] == [("ok", "2", "8")] * 2
    raw = study.results / "runs/default_popvision/raw"
    assert sorted(str(path.relative_to(raw)) for path in raw.rglob("*.pop")) == [
        "rank0/training/profile.pop",
        "rank1/training/profile.pop",
    ]
    assert study.record("default_popvision")["slurm_job"]
