"""profsweep as an admin installs it, and a user loads it."""

import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

import profsweep
from profsweep import paths
from tests.rig.modules import init_script, without_modules
from tests.rig.studies import SMALL, Study

pytestmark = pytest.mark.slow

INSTALL = paths.ENVS / "module/install.sh"


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """The script keeps an environment that already has profsweep, which spares this test the download."""
    prefix = tmp_path_factory.mktemp("apps")
    venv = prefix / profsweep.__version__ / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    for entry in Path(sysconfig.get_path("purelib")).iterdir():
        (next(venv.glob("lib/*/site-packages")) / entry.name).symlink_to(entry)
    subprocess.run(["bash", INSTALL, prefix, "ours"], check=True, capture_output=True)
    (prefix / "etc/sites/ours.yaml").write_text("version: 1\nenv: {FROM_THE_ADMIN: 1}")
    return prefix


@pytest.fixture
def user(tmp_path):
    """An environment with a Python of the user's own, and with PYTHONPATH set by another module."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/python").symlink_to(Path(sys.executable).resolve())
    for package in ("click", "numpy", "yaml"):
        (tmp_path / "theirs" / package).mkdir(parents=True)
        (tmp_path / "theirs" / package / "__init__.py").write_text("raise ImportError('built for another Python')")
    return {"PATH": f"{tmp_path}/bin:/usr/bin:/bin", "PYTHONPATH": f"{tmp_path}/theirs", "HOME": str(tmp_path)}


@pytest.mark.parametrize("system", ["lmod", "tcl"])
def test_the_module_gives_profsweep_and_the_sites_recipe_and_leaves_python_alone(
    prefix, user, tmp_path, request, system
):
    code = f"""set -e; source {init_script(system, request)}; module use {prefix}/modulefiles/{system}
        module help profsweep; module load profsweep; profsweep sites --json >sites.json
        command -v python python3 snakemake; echo $PROFSWEEP_PATH
        module unload profsweep; echo "$PATH $PROFSWEEP_PATH $PROFSWEEP_SITE."
    """
    env = user | {"PROFSWEEP_PATH": "/group"}
    done = subprocess.run(["bash", "-c", code], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    *_, python, python3, snakemake, search_path, afterwards = done.stdout.splitlines()
    assert (python, python3) == (f"{tmp_path}/bin/python", "/usr/bin/python3")
    assert (snakemake, search_path) == (f"{prefix}/{profsweep.__version__}/bin/snakemake", f"/group:{prefix}/etc")
    assert afterwards.endswith(f"{user['PATH']} /group .") and str(prefix) not in afterwards
    assert [row["site"] for row in json.loads((tmp_path / "sites.json").read_text()) if row["selected"]] == ["ours"]


def test_a_study_runs_on_slurm_from_the_module_with_the_users_own_python(prefix, user, lmod, slurm, tmp_path):
    env = without_modules(slurm.env) | user | {"PATH": f"{slurm.folder}/bin:{user['PATH']}"}
    study = Study(tmp_path / "study", f"command: python own.py\ncapture: {{writable: [seen]}}\n{SMALL}", env)
    (study.folder / "own.py").write_text(
        "import os, sys\n"
        "with open('seen', 'w') as file:\n"
        "    print(sys.executable, os.environ['FROM_THE_ADMIN'], any('theirs' in p for p in sys.path), file=file)\n"
        "while True: sys.profsweep_step()\n"
    )
    load = f"source {lmod}; module use {prefix}/modulefiles/lmod; module load profsweep"
    study.call("bash", "-c", f"{load}; snakemake --profile slurm")
    assert list(study.statuses().values()) == ["ok"]
    assert (study.folder / "seen").read_text().split() == [f"{tmp_path}/bin/python", "1", "True"]


def test_a_prefix_that_module_files_cannot_hold_is_refused_before_anything_is_made(tmp_path):
    done = subprocess.run(["bash", INSTALL, tmp_path / "my apps"], capture_output=True, text=True)
    assert (done.returncode, "may hold only" in done.stderr, os.listdir(tmp_path)) == (2, True, [])
