"""The pipeline on this machine, through the commands that users type."""

import json
import os
import shutil
import signal
import subprocess

import pytest

import profsweep
from profsweep.engine import job
from tests.rig.studies import PROGRAM, SMALL, Study
from tests.rig.waiting import wait_for

pytestmark = pytest.mark.slow

SWEEP = (
    SMALL
    + "command: python work.py --ms {{ ms }} --fail-if broken-{{ ms }} --hold hold-{{ ms }}\nsweep: {ms: [2, 4]}\n"
)
OWN_RULES = """
rule own:
    input: "results/summary.csv"
    output: "copy.csv"
    shell: "cp {input} {output}"
onsuccess:
    print("All is well")
"""


@pytest.fixture
def study(tmp_path):
    return Study(tmp_path / "my study", SWEEP)


def started(study):
    return sorted(start["argv"][1] for start in study.starts())


def test_a_failed_run_is_a_row_and_only_it_is_repeated(study):
    (study.folder / "broken-2").touch()
    with (study.folder / "Snakefile").open("a") as file:
        file.write(OWN_RULES)
    output = study.snakemake("local", "study", "copy.csv", expect=1)
    assert (study.folder / "copy.csv").read_bytes() == (study.results / "summary.csv").read_bytes()
    assert "All is well" not in output
    assert study.statuses() == {"ms-2_none": "failed", "ms-4_none": "ok"}
    assert "the data set is missing" in study.rows()["ms-2_none"]["error"]
    assert "the data set is missing" in output
    assert "Traceback" in (study.results / "runs/ms-2_none/job.log").read_text()
    assert "the data set is missing" in study.profsweep("status")

    (study.folder / "broken-2").unlink()
    study.profsweep("run")
    assert [row["steps"] for row in study.rows().values()] == ["3", "3"]
    assert started(study) == ["2", "2", "4"]

    # Nothing is left to capture or analyse, and the table that is asked for exists.
    study.configure(SWEEP.replace("[2, 4]", "[4]"))
    study.snakemake("local", "results/summary.csv")
    assert study.statuses() == {"ms-4_none": "ok"}
    study.configure(SWEEP.replace("[2, 4]", "[2, 4, 6]"))
    study.profsweep("run")
    assert study.statuses() == {"ms-2_none": "ok", "ms-4_none": "ok", "ms-6_none": "ok"}
    assert started(study) == ["2", "2", "4", "6"]


def test_an_analysis_that_never_starts_fails_its_run_and_is_made_up_for(study, monkeypatch):
    study.configure(SWEEP.replace("[2, 4]", "[2]"))
    with monkeypatch.context() as patch:
        patch.setattr(job, "analyse", lambda *_: "")
        study.profsweep("run", expect=1)
    assert (study.rows()["ms-2_none"]["status"], study.rows()["ms-2_none"]["error"]) == (
        "failed",
        job.ANALYSIS_UNFINISHED,
    )
    study.profsweep("run")
    assert (study.rows()["ms-2_none"]["steps"], started(study)) == ("3", ["2"])


def test_an_analysis_that_is_killed_fails_snakemake_and_leaves_the_tables(study, tmp_path):
    study.configure(SWEEP.replace("[2, 4]", "[2]"))
    (tmp_path / "sitecustomize.py").write_text("import os, sys\nif 'analyse' in sys.orig_argv: os.kill(os.getpid(), 9)")
    study.env["PYTHONPATH"] = str(tmp_path)
    study.snakemake("local", expect=1)
    assert (study.rows()["ms-2_none"]["status"], study.rows()["ms-2_none"]["error"]) == (
        "failed",
        job.ANALYSIS_UNFINISHED,
    )


def test_watch_rerun_and_label_decide_what_is_captured_again(study):
    study.configure(SWEEP + "watch: work.py\n")
    study.profsweep("run")
    study.profsweep("run", "--rerun", "ms-4")
    assert started(study) == ["2", "4", "4"]
    assert "matches no run" in study.profsweep("run", "--rerun", "ms-5", expect=2)

    with (study.folder / "work.py").open("a") as file:
        file.write("# tuned\n")
    assert list(profsweep.plan(study.folder)["needs"]) == ["capture", "capture"]
    before = study.rows()
    study.snakemake("local", "--config", "label=tuned")
    rows = study.rows()
    assert list(rows) == ["ms-2_none", "ms-4_none", "tuned--ms-2_none", "tuned--ms-4_none"]
    assert rows["ms-2_none"]["step_ms"] == before["ms-2_none"]["step_ms"]
    assert rows["tuned--ms-2_none"]["label"] == "tuned"


def test_a_redone_run_keeps_its_capture_until_the_new_one_is_good(study):
    study.configure(SWEEP.replace("[2, 4]", "[2]"))
    study.profsweep("run")
    steps = study.results / "runs/ms-2_none/steps.csv"
    kept = steps.read_bytes()

    (study.folder / "broken-2").touch()
    study.profsweep("run", "--rerun", "*", expect=1)
    assert (study.rows()["ms-2_none"]["status"], study.rows()["ms-2_none"]["step_ms"]) == ("failed", "")
    assert steps.read_bytes() == kept
    assert "the data set is missing" in (steps.parent / "latest-attempt/job.log").read_text()

    (study.folder / "broken-2").unlink()
    study.profsweep("run")
    assert study.statuses() == {"ms-2_none": "ok"}
    assert steps.read_bytes() != kept
    assert not (steps.parent / "latest-attempt").exists()


def test_an_analysis_option_redoes_the_analysis_alone_even_when_it_fails(study):
    study.configure(SWEEP.replace("[2, 4]", "[2]"))
    for option, expect, steps in [("0", 0, "3"), ("1", 0, "2"), ("99", 1, ""), ("0", 0, "3")]:
        study.profsweep("run", "--set", f"analysis.iter_start={option}", expect=expect)
        assert study.rows()["ms-2_none"]["steps"] == steps
    assert started(study) == ["2"]


def test_values_reach_the_program_as_typed_and_run_one_at_a_time(tmp_path):
    values = ["1e-4", "a 'b' \"c\" $(touch pwned) {{ 7 * 7 }} {d} `touch pwned`; \\"]
    config = "command: python work.py --ms 100 --v {{ v }}\nenv: {V: '{{ v }}'}\nsweep:\n  v: " + json.dumps(values)
    study = Study(tmp_path / "s", SMALL + config)
    study.env["MKL_NUM_THREADS"] = "3"
    study.snakemake("local", "--cores", "4")

    first, second = study.starts()
    assert {(start["argv"][-1], start["env"]["V"]) for start in (first, second)} == {(v, v) for v in values}
    assert [row["param.v"] for row in study.rows().values()] == values
    assert not list(tmp_path.rglob("pwned"))
    assert (first["env"]["MKL_NUM_THREADS"], first["env"].get("GOTO_NUM_THREADS")) == ("3", None)
    earlier, later = sorted(map(study.record, study.rows()), key=lambda record: record["started"])
    assert earlier["ended"] <= later["started"]


def test_one_command_needs_no_config_and_its_script_runs_by_hand(study):
    (study.folder / "config.yaml").unlink()
    (study.folder / "work.py").write_text(PROGRAM.replace("while True", "for _ in range(200)"))
    study.profsweep("run", "--profiler", "none", "-o", "results", "--", "python", "work.py", "{{ a }} b")
    assert int(study.rows()["default_none"]["steps"]) > 50
    assert "Writing to" in study.call("bash", "results/runs/default_none/job.sh")
    assert [start["argv"] for start in study.starts()] == [["{{ a }} b"]] * 2


def test_a_local_run_asks_slurm_nothing(study, tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("scontrol", "sacct", "squeue"):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\ntouch {tmp_path}/asked\n")
        (tmp_path / "bin" / name).chmod(0o755)
    study.env["PATH"] = f"{tmp_path / 'bin'}:{study.env['PATH']}"
    study.call("profsweep", "run")
    assert set(study.statuses().values()) == {"ok"}
    assert not (tmp_path / "asked").exists()


def test_a_label_answers_only_for_its_own_runs_and_set_up_may_use_any_variable(study):
    study.configure(SWEEP.replace("[2, 4]", "[2]") + "setup: [out=elsewhere, python=none, runtime=none]")
    (study.folder / "broken-2").touch()
    study.profsweep("run", expect=1)
    (study.folder / "broken-2").unlink()
    study.profsweep("run", "--label", "fixed", "--rerun", "ms-2*")
    assert study.statuses() == {"ms-2_none": "failed", "fixed--ms-2_none": "ok"}


def test_someone_elses_results_are_not_overwritten(study):
    study.results.mkdir()
    (study.results / "summary.csv").write_text("precious")
    assert "not from profsweep" in study.profsweep("run", expect=2)
    assert [path.read_text() for path in study.results.iterdir()] == ["precious"]


def test_a_dry_run_shows_the_plan_and_writes_nothing(study):
    study.configure(SWEEP.replace("minutes: 5", "minutes: 30, gpus: 2"))
    for output in (study.snakemake("slurm", "-n"), study.profsweep("run", "-n")):
        assert "#SBATCH --gpus-per-node=2" in output
        assert "GPU-hours at most: 2.00" in output
        assert next(line for line in output.splitlines() if line.startswith("ms-4_none")).split()[2] == "srun"
    assert not study.results.exists()


@pytest.mark.parametrize("command", [("snakemake", "--profile", "slurm"), ("profsweep", "run")])
def test_a_config_mistake_exits_with_2_before_anything_is_written(study, command):
    study.configure(SWEEP + "repeets: 2\n")
    assert "config.yaml:6: unknown key `repeets`. Did you mean `repeats`?" in study.call(*command, expect=2)
    assert not study.results.exists()


def test_results_of_a_newer_format_are_refused_untouched(study):
    study.results.mkdir()
    (study.results / "study.json").write_text('{"format_version": 99}')
    for command in ("run", "status", "bundle"):
        assert "Upgrade profsweep" in study.profsweep(command, expect=2)
    assert not (study.results / "runs").exists()


@pytest.mark.parametrize("command", [("snakemake", "--profile", "local"), ("profsweep", "run")])
def test_a_second_invocation_is_refused_and_a_killed_one_is_taken_over(study, command):
    study.configure(SWEEP.replace("hold-{{ ms }}", "hold"))
    (study.folder / "hold").touch()
    first = study.start(*command)
    study.wait_for_starts(1, first)
    assert f"in use by another invocation (process {first.pid}" in study.call(*command, expect=2)
    assert sorted(profsweep.status(study.folder)["state"]) == ["pending", "running"]

    first.kill()
    first.wait()
    second = study.start(*command)
    wait_for(lambda: "Waiting for a job" in (study.folder / "output.txt").read_text(), "the takeover")
    (study.folder / "hold").unlink()
    assert second.wait() == 0
    assert set(study.statuses().values()) == {"ok"}
    assert started(study) == ["2", "4"]


def test_an_interrupt_ends_the_capture_and_leaves_a_summary(study):
    study.configure(SWEEP.replace("hold-{{ ms }}", "hold"))
    (study.folder / "hold").touch()
    controller = study.start("profsweep", "run")
    (start,) = study.wait_for_starts(1, controller)
    os.killpg(controller.pid, signal.SIGINT)
    assert controller.wait() != 0
    assert sorted(study.statuses().values()) == ["failed", "pending"]
    assert not os.path.exists(f"/proc/{start['pid']}")
    assert "The jobs are cancelled" in (study.folder / "output.txt").read_text()


def test_a_full_disk_is_named_and_costs_no_capture(study, request):
    study.results.mkdir()
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", "size=24m", "tmpfs", study.results], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount a small file system")
    request.addfinalizer(lambda: subprocess.run(["umount", "--lazy", study.results], check=True))
    study.profsweep("run")
    whole = {path: path.read_bytes() for path in [*study.results.glob("runs/*/*.csv"), study.results / "report.html"]}

    (study.folder / "hold-2").touch()
    controller = study.start("profsweep", "run", "--rerun", "ms-2")
    study.wait_for_starts(3, controller)
    subprocess.run(["dd", "if=/dev/zero", f"of={study.results}/filler", "bs=4k"], capture_output=True)
    (study.folder / "hold-2").unlink()
    assert controller.wait() in (1, 2)
    output = (study.folder / "output.txt").read_text()
    assert "No space left on device" in output
    assert "Traceback" not in output
    assert {path: path.read_bytes() for path in whole} == whole
    assert study.rows()["ms-4_none"]["steps"] == "3"

    (study.results / "filler").unlink()
    study.profsweep("run")
    assert set(study.statuses().values()) == {"ok"}
    assert started(study).count("4") == 1


def test_a_colon_may_be_in_the_studys_path_and_our_own_mpirun_leaves_the_ranks_all_cores(tmp_path):
    shutil.which("mpirun") or pytest.skip("needs Open MPI")
    allowed = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    config = SMALL.replace("cpus: 1", "cpus: 2, gpus: 2") + "launcher: mpi\ncommand: python work.py"
    study = Study(tmp_path / "10:30", config, os.environ | allowed | {"OMPI_MCA_hwloc_base_use_hwthreads_as_cpus": "1"})
    program = study.folder / "work.py"
    program.write_text("import os; os.environ['CORES'] = str(len(os.sched_getaffinity(0)))\n" + program.read_text())

    study.call("profsweep", "run")

    assert study.statuses() == {"default_none": "ok"}
    assert [start["env"]["CORES"] for start in study.starts()] == [str(len(os.sched_getaffinity(0)))] * 2
