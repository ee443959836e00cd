"""What doctor finds without a cluster."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import profsweep
from profsweep.doctor import trial
from profsweep.results.notices import notice
from tests.rig import apptainer
from tests.rig.modules import init_script, write_module
from tests.rig.waiting import is_alive, wait_for

pytestmark = pytest.mark.slow

CPU = "resources: {gpus: 0}\n"
PLAIN = f"command: python train.py\nprofilers: none\n{CPU}"


def statuses(rows):
    return [(row["check"], row["status"]) for row in rows]


@pytest.fixture
def bare_python(tmp_path):
    """An environment that has no packages, in venv/."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)


def test_a_sound_study_passes_under_every_profiler_without_being_run(examine, nsys):
    rows = examine(f"command: python train.py\nprofilers: [none, torch, nsys]\n{CPU}", every=True)
    assert {row["status"] for row in rows} == {"ok"}
    details = {row["check"]: row["detail"] for row in rows}
    assert details["command"] == shutil.which("python")
    assert details["torch"].startswith("torch 2.")
    assert details["nsys"] in subprocess.check_output([nsys, "--version"], text=True)


@pytest.mark.parametrize(
    ("command", "status", "said"),
    [
        ("pyhton train.py", "failed", "`pyhton` was not found"),
        ("python -u trian.py --out train.py", "failed", "no file trian.py"),
        ("./train.py", "failed", "not executable"),
        ("A=1 env B=2 python -m no_such.train", "failed", "cannot import no_such"),
        ("cd nowhere && python train.py", "failed", "no folder nowhere"),
        ("cd .. && python train.py | tee log", "failed", "no file train.py"),
        ("mpirun -np 2 python 'my model.py'", "failed", "no file my model.py"),
        ("torchrun --nproc-per-node 2 $PWD/gone.py", "failed", "gone.py"),
        ("python train.py; fi", "failed", "syntax error"),
        ("./dos.sh", "failed", "Windows line ends"),
        ("./moved", "failed", "needs /gone/bin/python3"),
        ("touch made.py && python made.py", "warning", "no file made.py"),
        ("source venv/bin/activate && train", "skipped", "only running it can check"),
        ("$(touch started) train.py", "skipped", "only running it can check"),
    ],
)
def test_what_a_command_lacks_is_named(examine, tmp_path, command, status, said):
    for name, content in {"dos.sh": b"#!/bin/sh\r\n", "moved": b"#!/gone/bin/python3\n"}.items():
        (tmp_path / name).write_bytes(content)
        (tmp_path / name).chmod(0o755)
    [row] = examine(f"command: {json.dumps(command)}\nprofilers: none\n{CPU}")
    assert (row["check"], row["status"]) == ("command", status)
    assert said in row["detail"]


@pytest.mark.parametrize(
    "command",
    [
        "python train.py --save new.py --note 'a && b; (c)' >out.py 2>&1",
        "python -c 'import sys' other.py",
        "PYTHONPATH=lib:$PYTHONPATH python -m tool",
        "cd lib; python ../train.py {{ run_dir }}/x.py",
        "python \\\n  train.py --tag $(date +%s)  # a comment",
        "python ~/train.py",
    ],
)
def test_a_sound_command_raises_no_alarm(examine, tmp_path, monkeypatch, command):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/tool.py").touch()
    assert examine(f"command: {json.dumps(command)}\nprofilers: none\n{CPU}") == []


def test_each_point_of_a_sweep_has_its_script_checked(examine):
    [row] = examine(f"command: python {{{{ name }}}}.py\nsweep: {{name: [train, absent]}}\nprofilers: none\n{CPU}")
    assert "no file absent.py" in row["detail"]


@pytest.mark.parametrize(
    ("command", "status"), [("python train.py\nprofilers: torch", "failed"), ("./tool", "warning")]
)
def test_torch_is_looked_for_in_the_programs_own_python(examine, bare_python, tmp_path, command, status):
    (tmp_path / "tool").write_text("#!/usr/bin/env python\n")
    (tmp_path / "tool").chmod(0o755)
    [row] = examine(f"command: {command}\nsetup: source venv/bin/activate\n{CPU}")
    assert (row["check"], row["status"], row["runs"]) == ("torch", status, ["default_torch"])
    assert f"{tmp_path}/venv/bin/python cannot import torch" in row["detail"]


def test_an_option_that_this_torch_lacks_is_named(examine, bare_python, tmp_path):
    (tmp_path / "old/torch/profiler").mkdir(parents=True)
    (tmp_path / "old/torch/__init__.py").touch()
    (tmp_path / "old/torch/profiler/profiler.py").write_text("def prepare_trace(record_shapes): ...")
    config = f"command: venv/bin/python train.py\nenv: {{PYTHONPATH: old}}\ntorch: {{with_modules: true}}\n{CPU}"
    [row] = examine(config)
    assert (row["check"], row["detail"]) == ("torch options", "This PyTorch's profiler has no with_modules.")


@pytest.mark.parametrize(
    ("block", "check", "said"),
    [
        ("executable: nsys-2019", "nsys", "`nsys-2019` was not found"),
        ("trace: [cuda, cudaa]", "nsys options", "Illegal --trace argument 'cudaa'"),
        ("extra_args: --from-the-future 1", "nsys options", "unrecognised option '--from-the-future=1'"),
    ],
)
def test_nsys_itself_judges_its_options(examine, nsys, block, check, said):
    [row] = examine(f"{PLAIN.replace('none', 'nsys')}nsys: {{{block}}}")
    assert (row["check"], row["status"], said in row["detail"]) == (check, "failed", True)


@pytest.mark.parametrize("system", ["lmod", "tcl"])
def test_a_module_that_does_not_load_is_named_with_the_runs_that_need_it(examine, tmp_path, request, system):
    write_module(tmp_path / "modules", "cuda/12")
    [row] = examine(
        f"{PLAIN}module_init: {init_script(system, request)}\nmodule_paths: modules\n"
        "sweep: {cuda: [12, 11]}\nmodules: 'cuda/{{ cuda }}'"
    )
    assert (row["check"], row["status"], row["runs"]) == ("set-up", "failed", ["cuda-11_none"])
    assert row["detail"].startswith("The job would end at `module load cuda/11`.")
    assert "does not exist" in row["remedy"]


@pytest.mark.parametrize(
    ("line", "said"),
    [("source venv/bin/activate", " venv/bin/activate: No such file or directory"), ("exit 0", ""), ("false", "")],
)
def test_a_set_up_line_that_ends_the_job_is_named_once_for_all_profilers(examine, line, said):
    [row] = examine(f"command: python train.py\n{CPU}setup: ['{line}']")
    assert (row["status"], row["detail"]) == ("failed", f"The job would end at `{line}`.{said}")


def test_a_set_up_that_hangs_is_ended(examine, tmp_path, monkeypatch):
    monkeypatch.setattr(trial, "_SECONDS", 8)
    [row] = examine(f"{PLAIN}capture: {{writable: [pid]}}\nsetup: ['echo $$ >pid', sleep 600]")
    assert (row["status"], row["detail"].startswith("`sleep 600` did not end")) == ("warning", True)
    pid = int((tmp_path / "pid").read_text())
    wait_for(lambda: not is_alive(pid), "the set-up to end", 30)


def test_a_template_that_starts_the_program_its_own_way_is_not_run(examine, tmp_path):
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/launch.sh.j2").write_text("{{ config.command }}\n")
    assert statuses(examine(PLAIN)) == [("set-up", "skipped")]


def test_a_thousand_runs_are_set_up_once_for_each_kind(examine, tmp_path):
    config = f"""command: python train.py {{{{ a }}}} {{{{ b }}}}\n{CPU}env: {{SEED: '{{{{ a }}}}'}}
sweep: {{a: {list(range(50))}, b: {list(range(10))}}}\nsetup: ['echo >>set-ups']\ncapture: {{writable: [set-ups]}}"""
    rows = examine(config, every=True)
    assert {row["status"] for row in rows} == {"ok"}
    assert [len(row["runs"]) for row in rows if row["check"] == "set-up"] == [1000]
    assert (tmp_path / "set-ups").read_text() == "\n" * 2


def test_of_very_many_kinds_those_that_differ_most_are_checked_and_the_rest_counted(examine):
    sweep = f"sweep: {{venv: [sound, broken], seed: {list(range(30))}}}\n"
    rows = examine(PLAIN + sweep + "setup: ['export SEED={{ seed }}', 'test {{ venv }} = sound']")
    assert statuses(rows) == [("set-up", "failed"), ("set-up", "skipped")]
    assert len(rows[1]["runs"]) == 60 - 12


@pytest.mark.parametrize(
    ("more", "check", "said"),
    [
        ("runtime: podmann", "container", "`podmann` was not found"),
        ("args: --bind /no/such/data", "container", "mount source /no/such/data"),
        ("python: python2", "container", "python2"),
        ("args: []", "torch", "image.sif/bin/python3 cannot import torch"),
    ],
)
def test_the_program_is_checked_inside_its_container(examine, tmp_path, monkeypatch, more, check, said):
    image = apptainer.install(tmp_path)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    [row] = examine(f"command: python3 train.py\nprofilers: torch\n{CPU}container: {{image: {image}, {more}}}")
    assert (row["check"], row["status"], said in row["detail"]) == (check, "failed", True)


@pytest.mark.parametrize(
    ("scratch", "said"),
    [("$NOT_SET/x", "not set here"), ("'{{ environ.NOT_SET }}'", "not set"), ("train.py/x", "write")],
)
def test_scratch_space_that_a_job_could_not_use_is_a_warning(examine, scratch, said):
    [row] = examine(f"{PLAIN}scratch: {scratch}")
    assert (row["check"], row["status"], said in row["detail"]) == ("scratch", "warning", True)


def test_results_that_cannot_be_written_fail(examine):
    [row] = examine(PLAIN, out="train.py/results")
    assert (row["check"], row["status"], "Not a directory" in row["detail"]) == ("results", "failed", True)


@pytest.mark.parametrize(("free_mb", "status"), [(5, "failed"), (150, "warning"), (250, "ok")])
def test_free_space_is_held_against_the_number_of_traced_ranks(examine, monkeypatch, free_mb, status):
    usage = shutil.disk_usage("/")._replace(free=free_mb << 20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    rows = examine("command: 'true'\nprofilers: torch\nresources: {gpus: 0, tasks_per_node: 4}", every=True)
    assert ("results", status) in statuses(rows)


def test_two_nodes_cannot_run_locally_and_the_rest_is_still_checked(examine):
    rows = examine("command: python gone.py\nprofilers: none\nresources: {gpus: 0, nodes: 2}")
    assert statuses(rows) == [("nodes", "failed"), ("command", "failed")]


def test_without_slurm_the_command_line_checks_a_local_run_and_exits_by_the_result(examine, tmp_path):
    examine(PLAIN)
    (tmp_path / "bin").mkdir()
    for name in ("bash", "cat", "head", "tr", "mkdir"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))

    def doctor(*options):
        env = {"PATH": f"{tmp_path}/bin:{Path(sys.executable).parent}", "HOME": str(tmp_path)}
        done = subprocess.run(["profsweep", "doctor", *options], env=env, capture_output=True, text=True)
        return done.returncode, " ".join((done.stdout + done.stderr).split())

    code, output = doctor()
    assert (code, "skipped slurm There is no Slurm here" in output, "ok command" in output) == (0, True, True)
    code, output = doctor("--on-node", "--", "python", "[bold]gone.py")
    assert (code, "`sbatch` is not on PATH. -> Use a login node" in output) == (1, True)
    assert "There is no file [bold]gone.py" in output
    code, output = doctor("--set", "resources.gpu=1")
    assert (code, "Did you mean `gpus`?" in output) == (2, True)


@pytest.mark.parametrize(
    ("said", "asked", "status"),
    [
        ("fatal: Could not establish a configuration source", None, "skipped"),
        ("fatal: Could not establish a configuration source", True, "failed"),
        ("error: Unable to contact slurm controller (connect failure)", None, "failed"),
    ],
)
def test_slurms_commands_without_a_cluster_count_as_no_slurm(examine, tmp_path, monkeypatch, said, asked, status):
    (tmp_path / "bin").mkdir()
    for name in ("sbatch", "squeue"):
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\necho '{name}: {said}' >&2; exit 1")
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    assert statuses(examine(PLAIN, slurm=asked)) == [("slurm", status)]


def test_a_recipe_is_checked_without_a_study(examine, tmp_path):
    (tmp_path / "mine.yaml").write_text("version: 1\nconfirmed: false\nsetup: 'false'")
    checks = profsweep.doctor(settings={"site": "mine.yaml"}, slurm=False)
    assert {("site", "warning"), ("set-up", "failed")} <= set(statuses(checks.to_dict("records")))
    with pytest.raises(profsweep.ProfsweepError, match=r"no config\.yaml"):
        profsweep.doctor(slurm=False)


def test_the_slips_that_a_run_would_name_are_named(examine):
    [row] = examine(f"{PLAIN}sweep: {{ms: [1, 2]}}")
    assert (row["check"], row["status"]) == ("config", "warning")
    unused = notice("unused_axis", axis="ms")
    assert (row["detail"], row["remedy"]) == (f"config.yaml:4: {unused.problem}", unused.remedy)
    with pytest.raises(profsweep.ProfsweepError, match="keeps out the probe"):
        examine("command: python -I train.py")


@pytest.mark.parametrize(
    ("said", "status", "detail"),
    [("Duration us 1.2", "ok", "are permitted"), ("==ERROR== ERR_NVGPUCTRPERM - The user", "failed", "not permitted")],
)
def test_ncu_is_asked_whether_counters_are_permitted(examine, tmp_path, said, status, detail):
    (tmp_path / "ncu").write_text(f"#!/bin/sh\necho '{said}'\n")
    (tmp_path / "ncu").chmod(0o755)
    rows = examine(f"command: python train.py\nprofilers: ncu\nncu: {{executable: ./ncu}}\n{CPU}", every=True)
    [row] = [row for row in rows if row["check"] == "ncu counters"]
    assert (row["status"], detail in row["detail"]) == (status, True)


def test_real_ncu_without_a_gpu_measures_nothing_and_says_so(examine, ncu):
    [row] = examine(f"command: python train.py\nprofilers: ncu\n{CPU}")
    assert (row["check"], row["status"], row["detail"][:23]) == ("ncu counters", "failed", "ncu measured no kernel.")
