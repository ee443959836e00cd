"""The study that 0.1.0 left behind, under today's code."""

import csv
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

import profsweep
from profsweep import paths
from profsweep.study.settings import schema

STORED = Path(__file__).parent / "v0_1_0/study"
RUNS = [f"ms-{ms}_{profiler}" for ms in (20, 10) for profiler in ("none", "torch", "nsys")]


@pytest.fixture
def study(tmp_path):
    return shutil.copytree(STORED, tmp_path / "study")


@pytest.fixture
def next_release(tmp_path):
    """The variables under which commands run a copy of profsweep that has a new line in its job template."""
    for folder in ("workflow", "templates", "profiles", "envs"):
        shutil.copytree(paths.ROOT / folder, tmp_path / "release" / folder)
    edit(tmp_path / "release/templates/job.sh.j2", "set -eo pipefail\n", "set -eo pipefail\nulimit -c 0\n")
    return {"PYTHONPATH": str(tmp_path / "release/workflow")}


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def call(study, *command, env=None):
    done = subprocess.run(command, cwd=study, env=os.environ | (env or {}), capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def needs(study, **options):
    return set(profsweep.plan(study, slurm=True, **options)["needs"])


def assert_whole(study):
    """Every cell that 0.1.0 wrote is still there, and comes from the same capture."""
    for old in STORED.glob("results/**/*.csv"):
        with old.open(newline="") as before, (study / old.relative_to(STORED)).open(newline="") as after:
            for then, now in zip(csv.DictReader(before), csv.DictReader(after), strict=True):
                assert bool(then.pop("overhead_pct", "")) == bool(now.get("overhead_pct"))  # 0.1.0 took medians
                if then.get("id") == "unsteady_steps":  # 0.1.0 advised to leave the slow steps out
                    del then["advice"], then["sweep"]
                assert {name: now[name] for name in then} == then, old
    for run in RUNS:
        then, now = (json.loads((top / "results/runs" / run / "run.json").read_text()) for top in (STORED, study))
        assert now | {"analysis_key": then["analysis_key"]} == now | then
    assert (study / "results/report.html").stat().st_size > 100_000


def test_it_opens_whole_on_slurm_and_no_release_captures_it_again(study, next_release, slurm):
    assert "Runs of study: 6 to analyse again." in call(
        study, "snakemake", "--profile", "slurm", env=slurm.env | next_release
    )
    assert_whole(study)
    assert "Runs of study: 6 left as they are." in call(study, "profsweep", "run", "--slurm", env=slurm.env)
    assert not [job for job in slurm.jobs("WorkDir") if job["WorkDir"].startswith(str(study))]


def test_it_opens_whole_here_and_no_release_captures_it_again(study, next_release):
    assert "Runs of study: 6 to analyse again." in call(study, "profsweep", "run")
    assert_whole(study)
    assert "ulimit -c 0" in call(study, "profsweep", "run", "-n", env=next_release)
    # Once a run has been met, the templates of 0.1.0 are no longer needed for it.
    shutil.rmtree(Path(next_release["PYTHONPATH"]).with_name("templates") / "0.1.0")
    assert "Runs of study: 6 left as they are." in call(study, "profsweep", "run", env=next_release)

    with (Path(next_release["PYTHONPATH"]) / "profsweep/analysis/run.py").open("a") as file:
        file.write("# analyses better\n")
    assert "of which 0 to capture" in (shown := call(study, "profsweep", "run", "-n", env=next_release))
    assert shown.count("analyse again") == 6


def test_it_opens_without_being_run(study, tmp_path):
    assert list(profsweep.status(study)["state"]) == ["ok"] * 6
    (point,) = profsweep.compare(study / "results/runs/ms-20_none", study / "results/runs/ms-10_none").points
    assert point.verdict == "faster"
    assert profsweep.bundle(study, tmp_path)["archive"].is_file()
    (study / "results/runs/ms-10_none/steps.csv").unlink()
    with pytest.raises(profsweep.ProfsweepError, match=r"steps\.csv is missing"):
        profsweep.compare(study / "results/runs/ms-20_none", study / "results/runs/ms-10_none")


@pytest.fixture(scope="module", params=["as 0.1.0 left it", "run since"])
def either(request, tmp_path_factory):
    study = shutil.copytree(STORED, tmp_path_factory.mktemp("either") / "study")
    if request.param == "run since":
        profsweep.run(study, quiet=True)
    return study


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("config.yaml", "--ms {{ ms }}", "--ms={{ ms }}"),
        ("config.yaml", "cpus: 1", "cpus: 2"),
        ("config.yaml", "cpus: 1, ", ""),
        ("config.yaml", "watch:", "steps: {record: 11}\nwatch:"),
        ("config.yaml", "watch:", "steps: auto\nwatch:"),
        ("site.yaml", "/data", "/other"),
        ("templates/job.sh.j2", "Sleeping", "Resting"),
        ("train.py", "lr=0.01", "lr=0.02"),
    ],
)
def test_a_change_by_the_user_is_still_noticed(either, tmp_path, file, old, new):
    study = shutil.copytree(either, tmp_path / "study")
    assert "capture" not in needs(study)
    edit(study / file, old, new)
    assert needs(study) == {"capture"}


@pytest.mark.parametrize(
    "settings",
    [
        {"analysis": {"iter_start": 1}},
        {"samples_per_step": 8},
        {"slurm": {"max_queued": 2}},
        {"resources": {"gpus": 1}},
    ],
)
def test_a_change_that_no_job_would_see_captures_nothing(either, settings):
    assert "capture" not in needs(either, settings=settings)


@pytest.mark.parametrize("either", ["run since"], indirect=True)
def test_a_new_default_of_ours_captures_nothing(either, monkeypatch):
    monkeypatch.setitem(schema.config_schema()["properties"]["torch"]["properties"]["with_stack"], "default", True)
    assert "with_stack=true" in profsweep.plan(either)["script"][1]
    assert needs(either) == {"nothing"}


def test_tables_whose_traces_are_all_gone_stay_as_they_are(study):
    gone, cut = study / "results/runs/ms-10_torch", study / "results/runs/ms-10_nsys"
    shutil.rmtree(gone / "raw")
    (gone / "trace-rank0.h5").unlink()
    (cut / "trace-rank0.h5").write_bytes(b"cut short")
    before = {path: path.read_bytes() for run in (gone, cut) for path in run.glob("*.csv")}
    summary = profsweep.run(study, quiet=True).summary.set_index("run")
    assert {path: path.read_bytes() for path in before} == before
    for run in (gone.name, cut.name):
        assert summary.loc[run, ["status", "timing_source"]].tolist() == ["ok", "trace"]
        assert "the tables are those of an earlier analysis" in summary.loc[run, "warnings"]
    assert needs(study) == {"nothing"}
    assert profsweep.run(study, settings={"analysis": {"iter_start": 3}}, quiet=True).failed
