"""Reaching the program wherever it runs, and keeping out of what is not the program."""

import subprocess
import sys
import venv
from pathlib import Path

import pytest

import profsweep
from tests.rig.captures import PROGRAMS, Capture, script
from tests.rig.notices import ids
from tests.rig.pythons import find_python38

pytestmark = pytest.mark.slow

WINDOW = "skip=2 record=3"


@pytest.fixture(scope="module")
def python38():
    return find_python38() or pytest.skip("needs python3.8 on PATH")


@pytest.mark.usefixtures("nsys")
def test_a_program_in_an_environment_without_profsweep_is_captured_behind_a_wrapper_and_console_script(tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    python = tmp_path / "env/bin/python"
    # Everything that is installed here, but for profsweep and the files that would find it.
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    for entry in Path(pytest.__file__).parents[1].iterdir():
        if "profsweep" not in entry.name and entry.suffix != ".pth":
            (packages / entry.name).symlink_to(entry)
    assert subprocess.run([python, "-c", "import profsweep"], capture_output=True, cwd=tmp_path).returncode == 1
    script(tmp_path, f"#!{python}\nimport runpy\nrunpy.run_path({str(PROGRAMS / 'plain.py')!r})\n", "env/bin/train")
    (tmp_path / "env/bin/train").chmod(0o755)
    script(
        tmp_path,
        'set -e\n. env/bin/activate\ntest "$(python -c "print(6 * 7)")" = 42\ntrain\ntouch published\n',
        "go.sh",
    )

    run = Capture(tmp_path, "bash go.sh", "nsys", WINDOW).expect()

    assert run.analysis.metrics["steps"] == 3
    assert not (tmp_path / "published").exists()


@pytest.mark.usefixtures("nsys")
def test_supervisor_task_and_probe_all_run_on_python_3_8(tmp_path, python38):
    flags, secret = f"{WINDOW} marker=loop:work", {"HF_TOKEN": "hf_only_for_this_test"}
    command = [python38, "loop.py", "assert os.environ['HF_TOKEN']"]
    run = Capture(tmp_path, command, "nsys", flags, env=secret, python=python38).expect()

    assert run.outcome.versions["python"].startswith("3.8.")
    assert run.analysis.metrics["steps"] == 3


def test_every_module_for_the_job_imports_on_python_3_8_with_the_standard_library_alone(python38):
    package = Path(profsweep.__file__).parent
    files = [file for part in ("capture", "probe") for file in (package / part).rglob("*.py")]
    modules = [".".join(file.relative_to(package.parent).with_suffix("").parts) for file in files]
    code = f"import sys; sys.path.insert(0, {str(package.parent)!r}); import {', '.join(modules)}"
    done = subprocess.run([python38, "-ISB", "-c", code], capture_output=True, text=True)

    assert (done.returncode, done.stderr) == (0, "")


def test_the_users_own_sitecustomize_still_runs_and_the_probe_leaves_no_trace_on_the_path(tmp_path):
    script(tmp_path, "GREETING = 'from the site'\n", "site/sitecustomize.py")
    check = "import sitecustomize; print(sitecustomize.GREETING); assert not any('boot' in p for p in sys.path)"
    command = ["env", f"PYTHONPATH={tmp_path}/site", "python", "loop.py", check]

    assert "from the site" in Capture(tmp_path, command, settings=f"{WINDOW} marker=loop:work").expect().log


def test_workers_and_helpers_that_make_steps_of_their_own_are_left_alone(tmp_path):
    program = """
        import multiprocessing, subprocess, sys
        def work():
            pass
        def help_out():
            for _ in range(20):
                work()
        if __name__ == "__main__":
            if sys.argv[1:]:
                sys.exit(help_out())
            while True:
                work()
                subprocess.run([sys.executable, __file__, "helper"], check=True)
                for method in ("fork", "spawn"):
                    helper = multiprocessing.get_context(method).Process(target=help_out)
                    helper.start()
                    helper.join()
                    assert helper.exitcode == 0
                print("round")
    """
    run = Capture(tmp_path, script(tmp_path, program), settings=f"{WINDOW} marker=train:work").expect()

    assert run.steps() == [2, 3, 4]
    assert run.log.count("round") == 4


def test_a_trial_sees_a_loader_whose_workers_are_new_pythons(tmp_path):
    program = """
        import torch
        if __name__ == "__main__":
            model = torch.nn.Linear(2, 1)
            optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
            workers = dict(num_workers=1, multiprocessing_context="forkserver")
            for batch in torch.utils.data.DataLoader(torch.ones(99, 2), **workers):
                model(batch).sum().backward()
                optimizer.step()
    """
    run = Capture(tmp_path, script(tmp_path, program), settings=f"{WINDOW} trial.kind=same", fresh=True).expect()

    assert (run.steps(), run.phases()["data"], run.outcome.warnings) == ([2, 3, 4], 3, [])
    assert run.record()["facts"]["training"]["passes"]["0.0"]["batches"] == 5


@pytest.mark.parametrize(
    "line", ["import profsweep; profsweep.step()", "getattr(sys, 'profsweep_step', lambda: None)()"]
)
def test_the_one_line_marker_works_where_profsweep_is_not_installed(tmp_path, python38, line):
    assert Capture(tmp_path, [python38, "loop.py", line], settings=WINDOW).expect().steps() == [2, 3, 4]


def test_the_marker_does_nothing_outside_a_capture():
    code = "import sys, profsweep; profsweep.step(); print([name for name in sys.modules if 'schedule' in name])"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


@pytest.mark.parametrize("name", ["step", "Model.method", "Model.static", "Model.of_class", "Model.__call__"])
def test_a_marker_may_name_a_function_or_any_kind_of_method_in_an_imported_module(tmp_path, name):
    library = """
        def step(value): return value
        class Model:
            def method(self, value): return value
            def __call__(self, value): return value
            @staticmethod
            def static(value): return value
            @classmethod
            def of_class(cls, value): return value
    """
    program = """
        import itertools, pickle
        from models.small import Model, step
        assert pickle.loads(pickle.dumps(step)) is step
        for round in itertools.count():
            print("round", round)
            assert [call(7) for call in (step, Model().method, Model(), Model().static, Model.of_class)] == [7] * 5
    """
    script(tmp_path, library, "models/small.py")
    run = Capture(tmp_path, script(tmp_path, program), settings=f"skip=0 record=3 marker=models.small:{name}").expect()

    assert run.steps() == [0, 1, 2]
    assert "round 2\nprofsweep: ok" in run.log


def test_a_misspelt_marker_is_named(tmp_path):
    run = Capture(tmp_path, ["python", "loop.py", "step < 9 or sys.exit()"], settings="marker=loop:wrok").expect(
        "failed"
    )

    assert "loop:wrok, which was never called" in run.outcome.error


def test_a_program_out_of_the_probes_reach_runs_unharmed_and_the_run_says_so(tmp_path):
    run = Capture(tmp_path, [sys.executable, "-E", "-c", "print('unharmed')"]).expect("failed")

    assert "unharmed" in run.log
    assert "could not attach" in run.outcome.error


def test_an_endless_program_out_of_reach_does_not_use_up_the_time_limit(tmp_path):
    wrapper = f"PYTHONPATH=src {sys.executable} {PROGRAMS / 'plain.py'}; true"

    assert "with PYTHONPATH kept" in Capture(tmp_path, ["sh", "-c", wrapper]).expect("failed").outcome.error


def test_a_framework_that_the_probe_does_not_understand_is_still_imported(tmp_path):
    script(tmp_path, "ANSWER = 42\n", "torch.py")
    command = [
        "python",
        "loop.py",
        "import torch; assert torch.ANSWER == 42 and 'profsweep' not in repr(torch.__spec__.loader)",
    ]
    run = Capture(tmp_path, command, settings=f"{WINDOW} marker=loop:work").expect()

    assert ids(run.outcome.warnings) == ["lost_framework"]


def test_a_run_gets_its_own_folder_and_stays_off_the_teams_dashboard(tmp_path):
    check = "print(os.environ['PROFSWEEP_RUN_DIR'], os.environ['WANDB_MODE'], os.environ['WANDB_DIR'])"
    run = Capture(tmp_path, ["python", "loop.py", check], settings=f"{WINDOW} marker=loop:work").expect()

    assert f"{run.out}/output offline {run.out}/output" in run.log
