"""Every kind of job that a release wrote is recognised by today's code, and so is a change to it."""

import json
import shutil
from pathlib import Path

import pytest

import profsweep
from profsweep.results.record import RunRecord

HERE = Path(__file__).parent
JOBS = {file.parent.name: json.loads(file.read_text()) for file in sorted(HERE.glob("v*/jobs.json"))}
CASES = [(release, config) for release, configs in JOBS.items() for config in configs]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.executable", "/opt/profsweep/bin/python")
    study = shutil.copytree(HERE / "configs", tmp_path / "study")

    def store(release, config):
        for run, files in JOBS[release][config].items():
            (folder := study / "results/runs" / run).mkdir(parents=True)
            (folder / "run.json").write_text(json.dumps(files["run.json"]))
            (folder / "job.sh").write_text(files["job.sh"])
        return study / f"{config}.yaml"

    return store


def needs(file, settings=None):
    return set(profsweep.plan(file, settings=settings)["needs"])


@pytest.mark.parametrize(("release", "config"), CASES)
def test_none_is_captured_again_nor_after_an_edit_that_changes_no_job(stored, release, config):
    file = stored(release, config)
    assert needs(file) == {"analyse"}
    assert needs(file, {"capture": {"lines": True}}) == {"analyse"}


@pytest.mark.parametrize("release", JOBS)
@pytest.mark.parametrize("config", ["plain", "nodes"])
def test_our_own_templates_and_defaults_have_no_say(stored, next_release, release, config):
    assert needs(stored(release, config)) == {"analyse"}


@pytest.mark.parametrize("release", JOBS)
@pytest.mark.parametrize(
    ("config", "old", "new"),
    [
        ("plain", "python train.py", "python"),
        ("plain", "python train.py", "train.py"),
        ("plain", "{{ environ.HOME }}", "$HOME"),
        ("plain", "cuda/12.4", "cuda/12"),
        ("plain", "module_purge: true", ""),
        ("plain", "setup: [source venv/bin/activate]", ""),
        ("plain", "activate]", "activate, ulimit -s 9]"),
        ("plain", "env: {NCCL_DEBUG: INFO}", ""),
        ("plain", "after: [date]", ""),
        ("plain", "scratch: /scratch", ""),
        ("plain", "sample_seconds: 1, ", ""),
        ("plain", "capture: {", "capture: {inspect: false, "),
        ("plain", "repeats: 2", "apply: {tf32: true}"),
        ("nodes", "qos: short", "qos: long"),
        ("nodes", "gpu_type: a100", "gpu_type: h100"),
        ("nodes", "mem_gb: null, ", ""),
        ("nodes", "nodes: 2", "nodes: 3"),
        ("nodes", ", sbatch_args: [--reservation=course]", ""),
        ("nodes", "delay: 5, duration: 30, ", ""),
        ("nodes", "container: {image: train.sif}", ""),
        ("nodes", "login_shell: true", "login_shell: true\nnsys: {sample: cpu}"),
        ("nodes", "login_shell: true", ""),
        ("mpirun", "launcher: mpi", ""),
        ("dlprof", "steps: epoch", ""),
        ("ipu", "poplar: {sdk: /opt/poplar}", ""),
        ("kubernetes", "3.3.0", "3.4.0"),
        ("kubernetes", "workdir: /code", "workdir: /code/other"),
    ],
)
def test_a_change_that_was_made_before_upgrading_is_noticed(stored, release, config, old, new):
    file = stored(release, config)
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))
    assert needs(file) == {"capture"}


@pytest.mark.parametrize("release", JOBS)
@pytest.mark.parametrize(
    ("settings", "stale"),
    [({"nsys": {"extra_args": []}}, "nsys"), ({"torch": {"with_stack": None}}, "torch")],
)
def test_a_profilers_option_makes_only_its_own_runs_stale(stored, release, settings, stale):
    plan = profsweep.plan(stored(release, "plain"), settings=settings)
    assert list(plan["needs"] == "capture") == list(plan["profiler"] == stale)


@pytest.mark.parametrize(
    ("release", "config", "warnings"),
    [
        ("v0_1_0", "mpirun", ["ranks_confined_to_one_core"]),
        ("v0_1_0", "nested", ["launcher_ran_in_every_task"]),
        ("v0_2_0", "mpirun", []),
        ("v0_2_0", "nested", []),
    ],
)
def test_a_capture_whose_ranks_were_started_badly_keeps_its_warning(stored, release, config, warnings):
    (folder,) = stored(release, config).parent.glob("results/runs/*")
    assert [warning.id for warning in RunRecord.load(folder).warnings] == warnings
