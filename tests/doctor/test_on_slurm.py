"""What doctor finds on a real cluster that has no accounting, and so no sacct."""

import signal
import subprocess

import pytest

from profsweep.doctor import node
from tests.rig.waiting import wait_for

PLAIN = "command: python train.py\nprofilers: none\n"


@pytest.fixture(scope="module")
def cluster(start_cluster):
    cluster = start_cluster(accounting=False)
    yield cluster
    cluster.stop()


@pytest.fixture
def on_slurm(examine, cluster, monkeypatch):
    monkeypatch.setenv("PATH", cluster.env["PATH"])
    return lambda config, **options: examine(config, slurm=None, **options)


def wrap_sbatch(cluster, tmp_path, monkeypatch, line):
    """A site's own sbatch, which runs `line` first."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/sbatch").write_text(f'#!/bin/bash\n{line}\nexec {cluster.folder}/bin/sbatch "$@"\n')
    (tmp_path / "bin/sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{cluster.env['PATH']}")


def test_slurm_is_asked_once_for_each_request_and_nothing_is_submitted(on_slurm, cluster, tmp_path, monkeypatch):
    wrap_sbatch(cluster, tmp_path, monkeypatch, f'echo "$@" >>{tmp_path}/asked')
    before = cluster.run("squeue", "-h", "--states=all", "--format=%i")
    sweep = f"sweep: {{gpus: [1, 4, 8], minutes: {list(range(1, 31))}}}\nresources: {{minutes: '{{{{ minutes }}}}'}}\n"
    rows = [row for row in on_slurm(PLAIN + sweep, every=True) if row["check"] == "job"]
    assert [(row["status"], len(row["runs"])) for row in rows] == [("ok", 30), ("ok", 30), ("failed", 30)]
    assert "--time=00:30:00 --gpus-per-node=4 would start by 20" in rows[1]["detail"]
    assert all(run.startswith("gpus-8") for run in rows[2]["runs"])
    assert (tmp_path / "asked").read_text().count("--test-only") == 3
    assert set(cluster.run("squeue", "-h", "--states=all", "--format=%i").split()) <= set(before.split())


@pytest.mark.parametrize(
    ("resources", "said", "remedy"),
    [
        ("partition: gpus", "invalid partition", "`resources.partition`"),
        ("mem_gb: 500", "--mem=500G", "No node of the partition"),
        ("minutes: 2000", "pending: partition gpu allows 1440 minutes", "Lower `resources.minutes`"),
        ("gpu_type: h100", "h100", "gpu_type"),
        ("sbatch_args: --disable-dcgm", "unrecognized option", "Remove it from `sbatch_args`"),
    ],
)
def test_a_refusal_comes_with_slurms_words_and_a_remedy(on_slurm, resources, said, remedy):
    [row] = on_slurm(f"{PLAIN}resources: {{{resources}}}")
    assert (row["check"], row["status"]) == ("job", "failed")
    assert said in row["detail"] and remedy in row["remedy"]


def test_a_refusal_points_at_what_the_study_set_over_the_sites_default(on_slurm, tmp_path):
    (tmp_path / "mine.yaml").write_text("version: 1\nresources: {cpus: 2}")
    [row] = on_slurm(f"{PLAIN}site: mine.yaml\nresources: {{cpus: 64, minutes: 5}}")
    assert "own default for `resources.cpus` (config.yaml:4), which" in row["remedy"]


def test_an_analysis_job_that_slurm_would_refuse_is_only_a_warning(on_slurm):
    config = "command: python train.py\nslurm: {cpu_jobs: {partition: gone}}"
    assert [(row["check"], row["status"]) for row in on_slurm(config)] == [("analysis job", "warning")]
    assert on_slurm(config.replace("}}", "}, analyse_here_mb: null}")) == []


def test_a_sites_own_commands_must_exist(on_slurm):
    [row] = on_slurm(f"{PLAIN}slurm: {{command_suffix: .tinygpu}}")
    assert (row["status"], row["detail"]) == ("failed", "Slurm's `sbatch.tinygpu` is not on PATH.")


def test_what_only_a_node_can_judge_is_left_alone_on_the_login_node(on_slurm, nsys, tmp_path):
    config = "nsys: {gpu_metrics_devices: all}\nscratch: $JOB_SCRATCH\nbefore: touch started\nsetup: srun touch started"
    rows = on_slurm(PLAIN.replace("none", "nsys") + config)
    assert [(row["check"], row["status"]) for row in rows] == [("scratch", "skipped")]


def test_on_node_repeats_the_checks_in_one_job_for_each_partition(on_slurm, tmp_path):
    config = f"""{PLAIN}sweep: {{queue: [gpu, cpu], seed: [1, 2]}}
resources: {{partition: '{{{{ queue }}}}', gpus: 0, nodes: 2, cpus: 1, mem_gb: 1}}
setup: ['[[ $SLURM_JOB_ID ]]']
before: ['test $SLURM_JOB_PARTITION = gpu']
after: ['echo $SLURM_JOB_PARTITION >>after']
"""
    rows = on_slurm(config, on_node=True, every=True)
    there = [row for row in rows if row["where"] != "here"]
    assert {row["where"] for row in there} <= {"n1", "n2"}
    assert {row["check"] for row in there if row["status"] == "ok"} >= {
        "node job",
        "set-up",
        "srun",
        "command",
        "after",
    }
    [failed] = [row for row in rows if row["status"] == "failed"]
    assert (failed["check"], failed["runs"]) == ("before", ["queue-cpu_seed-1_none", "queue-cpu_seed-2_none"])
    assert sorted((tmp_path / "after").read_text().split()) == ["cpu", "gpu"]
    # The set-up works on the nodes alone, which is enough.
    assert [row["status"] for row in rows if (row["check"], row["where"]) == ("set-up", "here")] == ["warning"]


def test_on_node_finds_what_the_login_node_has_and_the_nodes_lack(on_slurm):
    config = f"""{PLAIN}setup: ['[[ ! $SLURM_JOB_ID ]] || cd /']\nresources: {{gpus: 2}}"""
    rows = {row["check"]: row for row in on_slurm(config, on_node=True)}
    assert {name: row["status"] for name, row in rows.items()} == {"gpus": "warning", "command": "failed"}
    assert rows["command"]["where"] != "here"
    assert "0 of the 2 GPUs" in rows["gpus"]["detail"]


def test_a_node_job_inherits_the_users_settings_but_not_those_of_the_job_that_doctor_runs_in(on_slurm, monkeypatch):
    for name, value in {"SLURM_JOB_ID": "999", "SLURM_MEM_PER_CPU": "100", "SBATCH_WCKEY": "mine"}.items():
        monkeypatch.setenv(name, value)
    config = f"{PLAIN}resources: {{gpus: 0}}\nbefore: ['test ${{SLURM_MEM_PER_CPU:-$SBATCH_WCKEY}} = mine']"
    rows = on_slurm(config, on_node=True, every=True)
    assert [row["status"] for row in rows if row["check"] == "before" and row["where"] != "here"] == ["ok"]


def test_a_job_that_cannot_write_beside_the_results_is_explained(on_slurm, cluster, tmp_path, monkeypatch):
    wrap_sbatch(cluster, tmp_path, monkeypatch, 'set -- "${@/#--output=*/--output=/not/mounted/log}"')
    monkeypatch.setattr(node, "_FILE_SYSTEM_LAG_S", 0)
    [row] = on_slurm(PLAIN, on_node=True)
    assert (row["check"], row["status"], "without writing in" in row["detail"]) == ("node job", "failed", True)


def test_a_job_that_does_not_start_is_cancelled_after_the_wait_or_an_interrupt(on_slurm, cluster, tmp_path):
    def queued():
        return cluster.run("squeue", "-h", "--name=profsweep-doctor", "--states=pending")

    [row] = on_slurm(f"{PLAIN}resources: {{sbatch_args: --begin=now+1hour}}", on_node=True, wait_minutes=0.01)
    assert (row["status"], "(BeginTime), and was cancelled" in row["detail"], queued()) == ("failed", True, "")

    with subprocess.Popen(["profsweep", "doctor", "--on-node"], stderr=subprocess.PIPE, text=True) as doctor:
        wait_for(lambda: "Waiting for job" in doctor.stderr.readline(), "the job")
        assert queued()
        doctor.send_signal(signal.SIGINT)
        assert doctor.stderr.read().strip() == "Aborted!"
    assert (queued(), list(tmp_path.glob(".profsweep*"))) == ("", [])
