"""Fixtures for the real parts. Each skips with a reason where its part is missing, unless --no-skips is given."""

import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

import pytest

from tests.rig.slurm import Cluster

SHARED = Path(__file__).resolve().parents[2] / "shared"
LMOD_INIT = Path("/usr/share/lmod/lmod/init/bash")
LONGEST = ("test_captures_on_slurm.py", "test_tuning.py", "test_install.py")
# No test here depends on how soon it is given a core, so CI runs them on the time that the others spend waiting.
PATIENT = (
    *("analysis/", "postprocess/", "released/", "results/", "study/", "trace/"),
    *("api/test_analyze", "api/test_compare", "tune/test_search", "tune/test_patch"),
    *("trials/test_training", "trials/test_hazards", "trials/test_gain", "verify/test_revision", "watch/test_account"),
    *(f"probe/test_{name}" for name in ("attaching", "hooks", "private_names", "stages", "unchanged")),
    *(f"capture/sandbox/test_{name}" for name in ("large_files", "places", "view")),
    *("test_docs", "test_extension_points", "test_install"),
)
NOT_PATIENT = ("analysis/ipu/", "study/test_ipu_examples.py")


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail every test that would be skipped")


def pytest_configure(config):
    config.addinivalue_line("markers", "patient: may run at a low priority; set for the places in PATIENT")
    # `python`, `snakemake` and `torchrun` in a test's commands are those of this environment.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    os.environ["SLURM_CONF"] = str(Path(__file__).with_name("rig") / "no_cluster.conf")
    # Idle threads of OpenMP and OpenBLAS would spin, and take a core from the other tests.
    os.environ.update(OMP_WAIT_POLICY="passive", OPENBLAS_THREAD_TIMEOUT="4")
    # A shell starts its background jobs deaf to Ctrl-C, and the programs that tests interrupt would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"start_cluster", "browser"} & set(item.fixturenames):
            item.add_marker("slow")
        place = item.nodeid.removeprefix("tests/")
        if place.startswith(PATIENT) and not place.startswith(NOT_PATIENT):
            item.add_marker("patient")
    # Workers take whole files in this order. With the quick ones last, they finish together.
    slow = {item.path for item in items if item.get_closest_marker("slow")}
    items.sort(key=lambda item: (item.path.name not in LONGEST, item.path not in slow))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _refuse_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _refuse_skip((yield), collector.config)


def _refuse_skip(report, config):
    if report.skipped and config.getoption("--no-skips"):
        report.outcome = "failed"
        report.longrepr = f"skipped under --no-skips: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "traces").is_dir():
        pytest.skip("needs the real traces in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def nsys():
    return shutil.which("nsys") or pytest.skip("needs Nsight Systems (nsys) on PATH")


@pytest.fixture(scope="session")
def ncu():
    return Path(shutil.which("ncu") or pytest.skip("needs Nsight Compute (ncu) on PATH"))


@pytest.fixture(scope="session")
def lmod():
    """Lmod's initialisation script for bash."""
    return LMOD_INIT if LMOD_INIT.exists() else pytest.skip("needs Lmod")


@pytest.fixture(scope="session")
def start_cluster():
    """Starts a Slurm cluster of the caller's own, with the options of `Cluster`."""
    if reason := Cluster.missing():
        pytest.skip(reason)
    clusters = []

    def start(**options):
        # Socket paths are limited to about 100 characters, which pytest's own folders can exceed.
        clusters.append(Cluster(Path(tempfile.mkdtemp(prefix="slurm-")), **options))
        clusters[-1].start()
        return clusters[-1]

    yield start
    for cluster in clusters:
        cluster.stop()


@pytest.fixture(scope="session")
def slurm(start_cluster):
    """A two-node cluster with accounting. Commands reach it through `slurm.env`."""
    return start_cluster()


@pytest.fixture(scope="session")
def current_slurm(start_cluster):
    """The same, of a newer Slurm than Debian 12 has."""
    prefix = Path(os.environ.get("PROFSWEEP_TEST_SLURM_PREFIX", "/nonexistent")).absolute()
    if not (prefix / "bin/slurmctld").exists():
        pytest.skip("needs a Slurm from .ci/unpack-slurm in $PROFSWEEP_TEST_SLURM_PREFIX")
    return start_cluster(prefix=prefix)
