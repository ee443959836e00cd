"""The studies and the tuning that releases left behind, under today's code."""

import csv
import itertools
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

import profsweep
from profsweep import digests
from profsweep.engine import controller
from profsweep.postprocess.load_results import load_study
from profsweep.results.migrations import FORMAT_VERSION
from tests.rig.studies import without_snakemake

HERE = Path(__file__).parent
RELEASES = ["v0_1_0", "v0_2_0"]
NO_GPU = "the trace has no GPU activity, so only host figures are given"


def copy(stored, folder):
    return shutil.copytree(HERE / stored, folder / Path(stored).name)


def run(study, **options):
    with without_snakemake():
        return profsweep.run(study, quiet=True, **options)


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def needs(study, **options):
    return set(profsweep.plan(study, **options)["needs"])


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_whole(folder, stored):
    """Every cell that the release wrote is still there, and comes from the same capture."""
    for old in (HERE / stored).glob("results/**/*.csv"):
        new = folder / old.relative_to(HERE / stored)
        with old.open(newline="") as before, new.open(newline="") as after:
            for then, now in zip(csv.DictReader(before), csv.DictReader(after), strict=True):
                if stored.startswith("v0_1_0"):
                    assert bool(then.pop("overhead_pct", "")) == bool(now.get("overhead_pct"))  # it took medians
                    if then.get("id") == "unsteady_steps":  # it advised to leave the slow steps out
                        del then["advice"], then["sweep"]
                elif "warnings" in then:  # its jobs ran outside Slurm, and had no GPU to use
                    then["warnings"] = then["warnings"].replace(NO_GPU, "")
                assert {name: now[name].replace(str(folder), f"/srv/{folder.name}") for name in then} == then, old
    for old in (HERE / stored).glob("results/runs/*/run.json"):
        then, now = (json.loads(path.read_text()) for path in (old, folder / old.relative_to(HERE / stored)))
        for name in then.keys() - {"format_version", "capture_key", "settings_key", "analysis_key"}:
            assert now[name] == then[name], (old, name)
    assert (folder / "results/report.html").stat().st_size > 100_000


@pytest.fixture(scope="module", params=RELEASES)
def release(request):
    return request.param


@pytest.fixture
def study(release, tmp_path):
    return copy(f"{release}/study", tmp_path)


@pytest.fixture(scope="module")
def run_since(release, tmp_path_factory):
    study = copy(f"{release}/study", tmp_path_factory.mktemp("since"))
    run(study)
    return study


@pytest.fixture(params=["as the release left it", "run since"])
def either(request, release, run_since, tmp_path):
    source = run_since if request.param == "run since" else HERE / release / "study"
    return shutil.copytree(source, tmp_path / "study")


def test_it_opens_whole_and_is_stored_in_todays_format(release, run_since):
    assert_whole(run_since, f"{release}/study")
    assert needs(run_since) == {"nothing"}
    for path in [run_since / "results/study.json", *run_since.glob("results/runs/*/run.json")]:
        record = json.loads(path.read_text())
        assert record["format_version"] == FORMAT_VERSION
        assert not record.get("fingerprint", {}).get("inherited")


def test_it_opens_whole_without_its_raw_reports(release, study):
    for raw in study.glob("results/runs/*/raw"):
        shutil.rmtree(raw)
    run(study)
    assert_whole(study, f"{release}/study")


def test_it_opens_whole_with_its_own_snakefile_and_profile_on_slurm(tmp_path, slurm):
    study = copy("v0_1_0/study", tmp_path)
    done = subprocess.run(["snakemake", "--profile", "slurm"], cwd=study, env=slurm.env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Runs of study: 6 only to analyse." in done.stderr
    assert_whole(study, "v0_1_0/study")
    assert needs(study, slurm=True) == {"nothing"}
    assert not [job for job in slurm.jobs("WorkDir") if job["WorkDir"].startswith(str(study))]


def test_a_tuning_gives_its_answer_again_with_no_new_trial(tmp_path):
    folder = copy("v0_2_0/tuning", tmp_path)
    said = json.loads((folder / "results/tuning.json").read_text())
    with without_snakemake():
        tuned = profsweep.tune(folder, quiet=True)
    assert (tuned.answer, tuned.cautions[:-1], tuned.edit_lines) == (said["answer"], said["cautions"], said["edits"])
    assert tuned.cautions[-1].id == "tuned_by_steps_alone"
    assert_whole(folder, "v0_2_0/tuning")


def test_it_opens_without_being_run_and_nothing_in_it_is_written(study, tmp_path):
    before, (slow, fast) = contents(study), [run.folder for run in load_study(study / "results").runs[::3]]
    assert list(profsweep.status(study)["state"]) == ["ok"] * 6
    assert needs(study) == {"analyse"}
    (point,) = profsweep.compare(slow, fast).points
    assert point.verdict == "faster"
    assert profsweep.bundle(study, tmp_path)["archive"].is_file()
    traced = load_study(study / "results").runs[2]
    assert traced.warnings == [NO_GPU]
    summary = profsweep.analyze([traced.folder], tmp_path / "again").summary
    assert list(summary["step_ms"]) == [pytest.approx(traced.metrics["step_ms"])]
    assert contents(study) == before

    (fast / "steps.csv").unlink()
    with pytest.raises(profsweep.ProfsweepError, match=r"steps\.csv is missing"):
        profsweep.compare(slow, fast)


def test_a_migration_that_is_cut_at_any_write_loses_nothing(release, tmp_path, monkeypatch):
    """One run stands for all: its adoption, and then every file of its new analysis."""
    only = {"sweep": {"ms": [10 if release == "v0_1_0" else 50]}, "profilers": ["torch"]}
    start = copy(f"{release}/study", tmp_path)
    (name,) = profsweep.plan(start, settings=only)["run"]
    for other in start.glob("results/runs/*"):
        if other.name != name:
            shutil.rmtree(other)
    figures = json.loads((start / "results/runs" / name / "analysis.json").read_text())["metrics"]

    # The folder as it is before a rename is what a crash at that moment leaves. A few tables stand for the rest.
    cuts, replace, numbers = [], os.replace, itertools.count()

    def copy_and_replace(source, target):
        is_like_the_last = Path(target).suffix == ".csv" and next(numbers) % 12
        if "/work/" not in str(target).removeprefix(str(start)) and not is_like_the_last:
            cuts.append(shutil.copytree(start, tmp_path / f"cut-{len(cuts)}"))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copy_and_replace)
        patch.setattr(controller, "conclude", lambda *_, **__: None)
        run(start, settings=only)

    assert len(cuts) > 8
    monkeypatch.setattr("profsweep.postprocess.study_tables.write_page", lambda *_: None)
    for cut in cuts:
        assert needs(cut, settings=only) == {"analyse"}, cut
        (row,) = run(cut, settings=only).summary.to_dict("records")
        assert (row["status"], row["step_ms"], row["steps"]) == ("ok", figures["step_ms"], figures["steps"]), cut


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("config.yaml", "--ms {{ ms }}", "--ms={{ ms }}"),
        ("config.yaml", "cpus: 1", "cpus: 2"),
        ("config.yaml", "cpus: 1, ", ""),
        ("config.yaml", "watch:", "steps: {record: 11}\nwatch:"),
        ("site.yaml", "/data", "/other"),
        ("templates/job.sh.j2", "Sleeping", "Resting"),
        ("templates/job.sh.j2", 'echo "Sleeping {{ params.ms }} ms a step"\n', ""),
        ("templates/job.sh.j2", "{% endblock %}", "{% endblock %}{% block env %}{% endblock %}"),
        ("train.py", "lr=0.01", "lr=0.02"),
    ],
)
def test_a_change_by_the_user_is_still_noticed(either, file, old, new):
    edit(either / file, old, new)
    assert needs(either) == {"capture"}


def test_the_window_that_was_the_default_then_is_known(release, either):
    then, other = {"skip": 5, "record": 10}, "auto"
    if release != "v0_1_0":
        then, other = other, then
    assert "capture" not in needs(either, settings={"steps": then})
    assert needs(either, settings={"steps": other}) == {"capture"}


def test_the_code_that_a_stored_job_script_runs_is_left_as_its_release_put_it(release, tmp_path):
    study = copy(f"{release}/study", tmp_path)
    script = next(study.glob("results/runs/*/job.sh")).read_text()
    folder = re.search(r"(?m)^profsweep_runtime=\$profsweep_results/(.*)$", script)[1]
    (supervisor := study / "results" / folder / "capture/supervisor.py").parent.mkdir(parents=True, exist_ok=True)
    supervisor.write_text("# as it was")

    run(study)

    assert supervisor.read_text() == "# as it was"


def test_a_change_that_no_job_would_see_captures_nothing(either):
    edit(either / "templates/job.sh.j2", "{% block setup %}", "{# For the log. #}\n{% block setup %}")
    settings = {
        "analysis": {"iter_start": 1},
        "samples_per_step": 8,
        "slurm": {"max_queued": 2, "cpu_jobs": {"partition": "small"}},
        "resources": {"gpus": 1},
        "launcher": "none",
        "torch": {"record_shapes": True},
    }
    assert "capture" not in needs(either, settings=settings)


def test_a_remedy_that_is_switched_off_captures_nothing(run_since):
    assert needs(run_since, settings={"apply": {"tf32": False}}) == {"nothing"}


def test_new_templates_and_defaults_of_ours_capture_nothing(either, next_release):
    assert "new in launch.sh.j2" in profsweep.plan(either)["script"][1]
    assert "capture" not in needs(either)
    assert "capture" not in needs(either, settings={"nsys": {"sample": "none"}})
    asked = profsweep.plan(either, settings={"nsys": {"sample": "cpu"}})
    assert list(asked["needs"] == "capture") == list(asked["profiler"] == "nsys")


def test_a_release_that_analyses_differently_redoes_the_tables_alone(run_since, monkeypatch):
    monkeypatch.setattr(digests, "of_code", lambda *_: "analyses better")
    assert needs(run_since) == {"analyse"}


def test_tables_whose_traces_are_all_gone_stay_as_they_are(study):
    gone, cut = (run.folder for run in load_study(study / "results").runs[-2:])
    shutil.rmtree(gone / "raw")
    (gone / "trace-rank0.h5").unlink()
    (cut / "trace-rank0.h5").write_bytes(b"cut short")
    before = {path: path.read_bytes() for folder in (gone, cut) for path in folder.glob("*.csv")}
    summary = run(study).summary.set_index("run")
    assert {path: path.read_bytes() for path in before} == before
    for kept in load_study(study / "results").runs[-2:]:
        assert summary.loc[kept.record.run, ["status", "timing_source"]].tolist() == ["ok", "trace"]
        assert kept.warnings[-1].id == "tables_of_earlier_analysis"
    assert needs(study) == {"nothing"}
    assert run(study, settings={"analysis": {"iter_start": 3}}).failed
