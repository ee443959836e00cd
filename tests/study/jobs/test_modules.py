"""job.sh's module lines, under real Lmod and real Environment Modules."""

import subprocess

import pytest

from profsweep.results.outcome import explain
from tests.rig.modules import init_script, write_module


@pytest.fixture(params=["lmod", "tcl"])
def init(request):
    return init_script(request.param, request)


@pytest.fixture
def set_up(planned, init, tmp_path):
    """Runs a job script up to its capture, from a shell without `module`, and prints the modules loaded."""
    for name in ("cuda/12", "cuda/13", "nsight", "mine"):
        write_module(tmp_path / "modules", name)
    write_module(tmp_path / "modules", "cudnn", "prereq cuda")

    def run(config, first="", **more):
        script = planned(f"command: x\n{config}").runs[0].script.partition("\ncapture=")[0]
        env = {"PATH": "/usr/bin:/bin", "HOME": tmp_path, "MODULEPATH": tmp_path / "modules", "PROFSWEEP_OUT": tmp_path}
        code = f'{first}\n{script}\necho "reached $LOADED_BY_TEST"'
        env |= {"MODULESHOME": init.parents[1], "PROFSWEEP_SET_UP": "as if in the sandbox"} | more
        return subprocess.run(
            ["bash", "-c", code], env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    return run


def reached(done):
    assert done.returncode == 0, done.stdout
    return done.stdout.rpartition("reached ")[2].strip()


@pytest.mark.parametrize(("profiler", "expected"), [("none", "cuda/12:mine"), ("nsys", "cuda/12:nsight:mine")])
def test_the_sites_modules_load_first_and_a_profilers_only_for_it(set_up, write, profiler, expected):
    write("sites/s.yaml", "version: 1\nmodules: cuda/12\nper_profiler: {nsys: {modules: nsight}}")
    assert reached(set_up(f"site: s\nprofilers: {profiler}\nmodules: mine")) == expected


def test_the_system_that_moduleshome_names_is_the_one_started(set_up, init):
    banner = set_up("setup: module --version").stdout
    assert ("Modules based on Lua" if "lmod" in str(init) else "Modules Release") in banner


def test_a_recipe_names_the_init_script_and_module_folders_as_a_shell_would(set_up, init, tmp_path):
    write_module(tmp_path / "own", "private")
    write_module(tmp_path / "group", "shared")
    config = 'module_init: $SYSTEM/init/bash\nmodule_paths: ["~/own", "${HOME}/group"]\nmodules: private shared'
    assert reached(set_up(config, MODULESHOME="", SYSTEM=init.parents[1])) == "private:shared"


@pytest.mark.parametrize(("purge", "expected"), [("false", "mine:cuda/13"), ("true", "cuda/13")])
def test_the_login_shells_modules_stay_unless_the_recipe_purges(set_up, init, purge, expected):
    assert reached(set_up(f"module_purge: {purge}\nmodules: cuda/13", f"source {init}; module load mine")) == expected


def test_an_unknown_module_stops_the_job_with_its_name(set_up):
    done = set_up("modules: [cuda/11, mine]")
    assert done.returncode and "reached" not in done.stdout
    assert "cuda/11" in explain(done.stdout)[1]


def test_a_module_that_cannot_be_loaded_stops_the_job(set_up):
    done = set_up("modules: [cudnn]", MODULES_AUTO_HANDLING="0")
    assert done.returncode and "reached" not in done.stdout


def test_a_missing_init_script_stops_the_job(set_up):
    done = set_up("module_init: /no/such/init\nmodules: mine")
    assert (done.returncode, "Check module_init" in done.stdout) == (1, True)
