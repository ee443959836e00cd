"""Which edits of a study make its captures stale."""

import json

import pytest

from profsweep.results import fingerprint
from profsweep.results.record import RunRecord
from profsweep.study.settings import schema
from tests.study.conftest import planned, write  # noqa: F401

BASE = "command: python train.py\nprofilers: torch\n"


@pytest.fixture
def captured(planned, tmp_path):  # noqa: F811
    """Stores the run of one config, and gives a function that says whether it is current under another."""

    def capture(config):
        planned(BASE + config).runs[0].record.save(tmp_path)
        record = RunRecord.load(tmp_path)
        return lambda later: fingerprint.asks_the_same(record, tmp_path, planned(BASE + later).runs[0].request)

    return capture


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("", "steps: auto"),
        ("", "launcher: none"),
        ("", "apply: {tf32: false}"),
        ("", "resources: {gpus: 1, exclusive: false, account: null}"),
        ("", "capture: {lines: true, secrets: []}\nmodules: []\nenv: {A: null}\nlogin_shell: false"),
        ("", "slurm: {cpu_jobs: {partition: small}, gpu_types: {a100: {qos: long}}, max_queued: 2}"),
        ("", "nsys: {sample: cpu}\nper_profiler: {nsys: {modules: [cuda]}}"),
        ("", "analysis: {iter_start: 2}\nsamples_per_step: 4\ntrack_edits: false\nrepeats: 2"),
        ("steps: {record: 20}", "steps: {skip: 5, record: 20}"),
        ("steps: epoch", "steps: {epoch: true, skip: 0}"),
        ("resources: {partition: gpu}", "slurm: {gpu_jobs: {partition: gpu}}"),
        ("resources: {gpus: 0}", "resources: {gpus: 0}\nslurm: {gpu_request: gres}"),
    ],
)
def test_two_ways_to_ask_for_the_same_job(captured, one, other):
    assert captured(one)(other) and captured(other)(one)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("", "steps: {record: 10}"),
        ("", "steps: {marker: 'train:step'}"),
        ("", "launcher: srun"),
        ("", "resources: {cpus: null}"),
        ("", "resources: null"),
        ("", "torch: null"),
        ("", "capture: {lines: false}"),
        ("", "apply: {tf32: true}"),
        ("", "slurm: {gpu_jobs: {sbatch_args: [--reservation=course]}}"),
        ("", "slurm: {gpu_request: gres}"),
        ("steps: epoch", "steps: {epoch: true, skip: 5}"),
        ("env: {A: $B}", "env: {A: '{{ environ.B }}'}"),
        ("env: {A: '{{ environ.B }}', B: '1'}", "env: {B: '1', A: '{{ environ.B }}'}"),
        ("slurm: {gpu_jobs: {qos: a}}", "slurm: {gpu_jobs: {qos: a}}\nresources: {qos: null}"),
    ],
)
def test_two_different_jobs(captured, one, other):
    assert not captured(one)(other) and not captured(other)(one)


def test_a_new_default_counts_only_for_a_key_that_was_or_is_chosen(captured, monkeypatch):
    left_to_us, chosen = captured(""), captured("resources: {cpus: 8}")
    monkeypatch.setitem(schema.config_schema()["properties"]["resources"]["properties"]["cpus"], "default", 16)
    assert [left_to_us(config) for config in ("", "resources: {cpus: 8}", "resources: {cpus: 16}")] == [
        True,
        True,
        False,
    ]
    assert not chosen("")


def test_a_setting_of_the_analysis_counts_once_an_own_template_reads_it(captured, write):  # noqa: F811
    write("templates/setup.sh.j2", "export BATCH={{ config.samples_per_step }}\n")
    is_current = captured("samples_per_step: 4")
    write("templates/profilers/nsys.sh.j2", "not used by this study")
    assert is_current("samples_per_step: 4")
    assert not is_current("samples_per_step: 8")


def test_a_template_that_is_imported_at_second_hand_counts_for_every_run(planned, write):  # noqa: F811
    write("templates/setup.sh.j2", '{% import "outer.j2" as outer %}echo {{ outer.word }}\n')
    write("templates/outer.j2", '{% import "inner.j2" as inner %}{% set word = inner.word %}')
    write("templates/inner.j2", "{% set word = 1 %}")
    before = planned(BASE + "repeats: 2").runs
    write("templates/inner.j2", "{% set word = 2 %}")
    for then, now in zip(before, planned(BASE + "repeats: 2").runs, strict=True):
        assert not fingerprint.asks_the_same(then.record, None, now.request)


def test_an_own_line_that_moves_to_another_block_counts(captured, write):  # noqa: F811
    template = '{%% extends "builtin/job.sh.j2" %%}{%% block %s %%}export A=1\n{{ super() }}{%% endblock %%}'
    write("templates/job.sh.j2", template % "setup")
    is_current = captured("setup: [export A=2]")
    write("templates/job.sh.j2", template % "env")
    assert not is_current("setup: [export A=2]")


def test_run_json_shows_the_values_in_force_and_which_were_chosen(captured, tmp_path):
    captured("steps: {record: 20}")
    stored = json.loads((tmp_path / "run.json").read_text())["fingerprint"]
    assert stored["chosen"] == ["command", "steps.record", "steps.window"]
    assert [stored["settings"][key] for key in ("steps.record", "steps.skip", "resources.cpus")] == [20, 5, 8]
