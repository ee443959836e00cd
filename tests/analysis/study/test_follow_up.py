"""A finding's follow-up is a command that the study takes as it is."""

import pytest

from profsweep.analysis.findings import find
from profsweep.analysis.findings.finding import remedy, sweep
from profsweep.analysis.result import Analysis
from profsweep.analysis.study.follow_up import follow_up
from profsweep.api.run import prepare
from profsweep.postprocess.study_tables import collect
from profsweep.results.record import RunRecord, StudyRecord
from tests.rig.follow_ups import planned_by
from tests.rig.made_results import finding, run, write_study

CONFIG = """
command: python train.py --batch {{ batch }} --depth {{ model.depth }}
sweep: {batch: [16, 32], model: [{depth: 2}]}
apply: {tf32: true}
profilers: [none]
"""
ACCUMULATE = sweep("accumulate", "1, 2", "--accumulate {{ accumulate }}")


@pytest.fixture
def planned(tmp_path, monkeypatch):
    """The runs of the follow-up to a study's last run."""
    monkeypatch.chdir(tmp_path)

    def plan(config, study=None, command=None):
        own = prepare(study, command, None, None, "", quiet=True)
        return planned_by(follow_up(own.study, own.runs[-1].record, config))

    return plan


@pytest.mark.parametrize("file", ["config.yaml", "my study/other.yaml", "config/config.yaml"])
def test_it_holds_the_studys_axes_at_the_runs_values_and_keeps_its_other_keys(planned, tmp_path, file):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(CONFIG)
    plan = planned(remedy("compile"), study=file if "other" in file else None)

    assert [run.record.params for run in plan.runs] == [
        {"batch": "32", "model.depth": "2", "compile": value} for value in ("false", "true")
    ]
    assert plan.runs[-1].settings["apply"] == {"tf32": True, "compile": True}
    assert plan.results.name == "follow-up"


@pytest.mark.parametrize("command", [None, "python train.py --name '{{ literal }}'"])
def test_a_flag_is_added_to_the_command_of_a_config_or_of_the_command_line(planned, tmp_path, command):
    (tmp_path / "config.yaml").write_text(CONFIG)
    arguments = "--name '{{ literal }}'" if command else "--batch 32 --depth 2"
    assert f"train.py {arguments} --accumulate 2" in planned(ACCUMULATE, command=command).runs[-1].script


@pytest.mark.parametrize("command", ["sbatch job.sbatch", "python train.py | tee log"])
def test_where_the_commands_end_is_not_the_programs_the_user_is_asked_to_add_the_flag(command):
    said = follow_up(StudyRecord("study", [], command=command), RunRecord("r", "p", "none", slurm_job="7"), ACCUMULATE)
    assert said.splitlines()[:2] == [
        "# First give your program this flag: --accumulate {{ accumulate }}",
        "profsweep run --slurm --out follow-up \\",
    ]
    assert "command=" not in said


@pytest.mark.parametrize("config", ["profilers: [nsys]", "nsys:\n  cuda_graph_trace: node", "repeats: 3"])
def test_new_captures_never_replace_the_studys_own(planned, tmp_path, config):
    (tmp_path / "config.yaml").write_text(CONFIG.replace("[none]", "[none, nsys]"))
    plan = planned(config)

    assert plan.results.name == "follow-up"
    assert {run.record.params["batch"] for run in plan.runs} == {"32"}


def test_other_options_of_the_analysis_need_no_new_capture():
    config = "analysis:\n  iter_start: 3"
    said = follow_up(StudyRecord("study", []), RunRecord("r", "p", "none", params={"batch": "8"}), config)
    assert said.split() == ["profsweep", "run", "\\", "--set", "analysis.iter_start=3"]


@pytest.mark.parametrize(("in_the_loader", "axis"), [(2, "num_workers"), (-1, "num_workers"), (0, "loader_workers")])
def test_more_workers_are_tried_on_the_studys_own_axis_if_that_is_what_sets_them(in_the_loader, axis):
    metrics = {"data_wait_pct": 50, "window_ms": 1000, "steps": 10}
    setup = {"workers": in_the_loader, "persistent": True}
    record = RunRecord("r", "p", "none", params={"num_workers": "2"})
    (config,) = find(Analysis(metrics, setup=setup), record).query("id == 'data_loading'")["sweep"]
    assert config.startswith(f"sweep:\n  {axis}: [")


def test_quoting_does_not_hide_a_credential_from_the_redaction(tmp_path):
    secrets = ["correct horse battery", "hunter2hunter2", "swordfish12345"]
    command = f"python train.py --password '{secrets[0]}' --api-key={secrets[1]}"
    findings = [finding("exposed_communication", 30)[0] | {"sweep": ACCUMULATE}]
    made = run({"token": secrets[2]}, 10, tables={"findings": findings})
    (fix,) = collect(write_study(tmp_path, [made], command=command)).first_fixes
    assert "--accumulate" in fix["follow_up"]
    assert [word for secret in secrets for word in secret.split() if word in fix["follow_up"]] == []
