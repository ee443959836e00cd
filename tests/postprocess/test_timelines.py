"""When a run's raw files are read, and when the traces that were stored of them."""

import json
import shutil
import subprocess
import sys

import pytest

import profsweep
from profsweep import ProfsweepError, digests, paths
from profsweep.postprocess.run_tables import analyse_into
from profsweep.results.record import RunRecord
from tests.rig.made_traces import TorchTrace

RECORD = RunRecord("r", "p", "torch", "ok")


@pytest.fixture
def run(tmp_path):
    """Two ranks with steps of 0.1 ms, analysed once."""
    for rank in range(2):
        TorchTrace().steps(0, 100, 200, 300).save(tmp_path / f"raw/rank{rank}.pt.trace.json")
    analyse_into(tmp_path, RECORD, {})
    return tmp_path


def stores(run):
    return {path.name: path.read_bytes() for path in run.glob("trace*.h5")}


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: file.write_text("junk"), "rank1.pt.trace.json is damaged"),
        (lambda file: file.unlink(), "1 of the 2"),
    ],
)
def test_stored_traces_outlive_a_raw_file_that_can_no_longer_be_read(run, damage, cause):
    before = stores(run)
    TorchTrace().steps(0, 500, 1000, 1500).save(run / "raw/rank0.pt.trace.json")
    damage(run / "raw/rank1.pt.trace.json")
    analysis = analyse_into(run, RECORD, {})
    assert (analysis.metrics["ranks"], analysis.metrics["step_ms"], stores(run)) == (2, 0.1, before)
    assert cause in analysis.warnings[-1]
    assert not list(run.glob(".*"))


@pytest.mark.parametrize("damage", [lambda file: file.write_text("junk"), lambda file: file.unlink()])
def test_a_damaged_or_missing_store_is_made_again_from_the_raw_files(run, damage):
    damage(run / "trace-rank1.h5")
    analysis = analyse_into(run, RECORD, {})
    assert (analysis.metrics["ranks"], analysis.warnings, len(stores(run))) == (2, [], 2)


def test_the_store_gives_the_same_tables_and_is_not_written_again(run):
    before = {path: path.read_bytes() for path in run.glob("*.*")}
    written = (run / "trace-rank0.h5").stat().st_ino
    analyse_into(run, RECORD, {})
    assert {path: path.read_bytes() for path in run.glob("*.*")} == before
    assert (run / "trace-rank0.h5").stat().st_ino == written


def test_a_release_that_reads_differently_reads_the_raw_files_again(run, monkeypatch):
    written = (run / "trace-rank0.h5").stat().st_ino
    monkeypatch.setattr(digests, "of_code", lambda *packages: "another")
    analyse_into(run, RECORD, {})
    assert (run / "trace-rank0.h5").stat().st_ino != written


def test_new_options_start_no_nsys_and_a_leak_is_not_forgotten(tmp_path, nsys, monkeypatch):
    (tmp_path / "raw").mkdir()
    (tmp_path / "capture.json").write_text(json.dumps({"hidden_variables": ["MY_KEY"]}))
    program = "from profsweep.probe.tracers.nvtx import Nvtx; n = Nvtx();"
    program += "[(n.push(b'step %d' % i), n.pop()) for i in range(5)]"
    monkeypatch.setenv("MY_KEY", "0123456789abcdef")
    capture = [nsys, "profile", "--trace=nvtx", "--sample=none", "-o", tmp_path / "raw/rank0"]
    subprocess.run([*capture, sys.executable, "-c", program], check=True, capture_output=True)
    record = RunRecord("r", "p", "nsys", "ok")
    assert analyse_into(tmp_path, record, {}).system["leaked_secrets"] == ["MY_KEY"]

    without = {"nsys": "no-such-nsys"}
    with pytest.raises(ProfsweepError, match="key node"):
        analyse_into(tmp_path, record, without | {"key_node": "absent"})
    analysis = analyse_into(tmp_path, record, without | {"iter_start": 3})
    assert (analysis.metrics["steps"], len(analysis.warnings)) == (2, 1)
    shutil.rmtree(tmp_path / "raw")
    assert analyse_into(tmp_path, record, without).system["leaked_secrets"] == ["MY_KEY"]


def test_a_runs_folder_gives_the_same_figures_brought_as_captured(tmp_path):
    results = paths.ROOT / "tests/released/v0_1_0/study/results"
    runs = sorted(results.glob("runs/*"))
    brought = profsweep.analyze(runs, tmp_path, samples_per_step=4).summary.set_index("run")
    for run in runs:
        captured = json.loads((run / "analysis.json").read_text())["metrics"]
        for name in ("step_ms", "samples_per_s", "host_cpu_pct", "host_memory_mb"):
            assert brought.loc[run.name, name] == pytest.approx(captured[name])
