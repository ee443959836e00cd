"""How the pipeline sits in Snakemake, and what it assumes of Snakemake and of its Slurm executor."""

import inspect
import json
import re
import subprocess
from importlib.metadata import version

import pytest

import profsweep
from tests.rig.studies import SMALL, Study

SNAKEFILE = """
import json
def tell(when):
    executor, real = workflow.executor_plugin, workflow.executor_plugin is not None
    print("TOLD", json.dumps({when: {
        "executor": executor and executor.name,
        "pretends": workflow.dryrun or workflow.touch,
        "elsewhere": real and workflow.execution_settings.use_threads,
        "forceall": real and workflow.dag_settings.forceall,
        "config": workflow.config_settings.config_args,
    }}))
    return []
onstart:
    tell("start")
rule all:
    input: lambda wildcards: tell("rule")
    output: touch("done")
"""


def broken(package):
    return f"{package} {version(package)} breaks what profsweep assumes. See engine/pipeline.py and executor.py."


def test_snakemake_and_its_slurm_executor_are_as_we_assume(tmp_path):
    (tmp_path / "Snakefile").write_text(SNAKEFILE)

    def told(*options):
        said = subprocess.run(["snakemake", *options], cwd=tmp_path, capture_output=True, text=True).stdout
        return {when: facts for line in re.findall("TOLD (.*)", said) for when, facts in json.loads(line).items()}

    real = {
        "executor": "local",
        "pretends": False,
        "elsewhere": False,
        "forceall": True,
        "config": ["lr=1e-4", "env={A: 08}"],
    }
    assert told("-c1", "-F", "--config", *real["config"]) == {"rule": real, "start": real}, broken("snakemake")
    dry = real | {"executor": "dryrun", "pretends": True, "elsewhere": True, "config": []}
    assert told("-nF", "-j1", "--executor", "slurm") == {"rule": dry}, broken("snakemake")
    assert told("--dag")["rule"]["executor"] is None, broken("snakemake")

    import snakemake_executor_plugin_slurm as plugin

    from profsweep.engine.executor import _Executor

    message = broken("snakemake-executor-plugin-slurm")
    own = {name: member for name, member in vars(_Executor).items() if inspect.isfunction(member) and name[0] != "_"}
    for name, ours in own.items():
        assert hasattr(plugin.Executor, name), f"{message} It has no {name}."
        theirs = inspect.signature(getattr(plugin.Executor, name)).parameters
        assert list(inspect.signature(ours).parameters) == list(theirs), f"{message} {name} has other arguments."
    source = inspect.getsource(plugin.Executor) + inspect.getsource(plugin.submit_string.get_submit_command)
    relied_on = [
        '"run_uuid": self.run_uuid',
        'self.slurm_logdir / group_or_rule / wildcard_str / "%j.log"',
        'f"rule_{job.name}_wildcards_{wildcard_str}"',
        'aux={"slurm_logfile"',
        "self._job_submission_executor.submit(",
        "call = get_submit_command(",
        '"sbatch "',
        """call += f' --wrap="{exec_job_escaped}"'""",
        'call += f" {params.partition}"',
        "The error message was '",
    ]
    assert [text for text in relied_on if text not in source] == [], message


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("finished"), SMALL + "command: python work.py")
    study.profsweep("run")
    return study


def files(study):
    return {path: path.stat().st_mtime_ns for path in study.results.rglob("*")}


@pytest.mark.parametrize("option", ["--dag", "--rulegraph"])
def test_the_graphs_show_the_whole_pipeline_of_a_finished_study(finished, option):
    before, graph = files(finished), finished.call("snakemake", option)
    rules = dict(re.findall(r'(\d+)\[label = "(\w+)', graph))
    edges = {(rules[a], rules[b]) for a, b in re.findall(r"(\d+) -> (\d+)", graph)}
    assert edges >= {("plan", "capture"), ("capture", "analyse"), ("analyse", "collect")}
    assert files(finished) == before


@pytest.mark.slow
def test_a_dry_run_knows_which_profile_it_is_for(finished):
    assert "of which 0 to capture" in finished.snakemake("local", "-n")
    assert "of which 1 to capture" in finished.snakemake("local", "-nF")
    assert "of which 1 to capture" in finished.snakemake("slurm", "-n")


def test_parsing_writes_nothing_and_reads_no_command_line(tmp_path):
    study = Study(tmp_path, SMALL + "command: python work.py")
    program = """
import pathlib, sys
from snakemake.api import SnakemakeApi
from snakemake.settings.types import ResourceSettings
with SnakemakeApi() as api:
    api.workflow(ResourceSettings(cores=1), snakefile=pathlib.Path("Snakefile")).list_rules()
"""
    assert "capture" in study.call("python", "-c", program, "--not-an-option-of-snakemake")
    assert not study.results.exists()


@pytest.mark.slow
def test_a_study_runs_from_another_folder_and_beside_its_own_start_handler(tmp_path):
    study = Study(tmp_path / "study", SMALL + "command: python work.py")
    with (study.folder / "Snakefile").open("a") as file:
        file.write("\nonstart:\n    print('our own handler')\n")
    options = ["-s", "study/Snakefile", "--profile", "study/local", "-d", "study", "--configfile", "study/config.yaml"]
    subprocess.run(["snakemake", *options], cwd=tmp_path, env=study.env, check=True, capture_output=True)
    assert study.statuses() == {"default_none": "ok"}


@pytest.mark.slow
@pytest.mark.parametrize("options", [("--until", "capture"), ("--omit-from", "analyse")])
def test_a_study_can_be_captured_now_and_analysed_later(tmp_path, options):
    study = Study(tmp_path, SMALL + "command: python work.py")
    study.snakemake("local", *options)
    assert list(profsweep.status(tmp_path)["state"]) == ["captured"]
