import pytest

from profsweep import ProfsweepError
from profsweep.postprocess.run_tables import analyse_run
from profsweep.results.files import read_record
from profsweep.results.record import RunRecord
from tests.rig.made_traces import TorchTrace


@pytest.fixture
def run(tmp_path):
    RunRecord("r", "p", "torch", "ok", samples_per_step=10).save(tmp_path)
    for rank in range(2):
        TorchTrace().steps(0, 100, 200).save(tmp_path / f"raw/rank{rank}.pt.trace.json")
    return tmp_path


def test_a_cpu_run_is_analysed_without_a_warning_and_its_capture_is_untouched(run):
    before = {path: path.read_bytes() for path in run.rglob("*.json")}
    analyse_run(run, {})
    found = read_record(run / "analysis.json")
    assert (found["metrics"]["ranks"], found["metrics"]["samples_per_s"], found["warnings"]) == (2, 100_000, [])
    assert {path: path.read_bytes() for path in before} == before
    assert not any(str(run).encode() in path.read_bytes() for path in run.glob("*.*"))


def test_a_run_that_asked_for_a_gpu_and_used_none_says_so(run):
    RunRecord("r", "p", "torch", "ok", resources={"gpus": 1}).save(run)
    analyse_run(run, {})
    assert read_record(run / "analysis.json")["warnings"][0]["id"] == "no_gpu_activity"


def test_a_failed_analysis_does_not_leave_the_last_one_standing(run):
    analyse_run(run, {})
    with pytest.raises(ProfsweepError, match="key node"):
        analyse_run(run, {"key_node": "absent"})
    assert not (run / "analysis.json").exists()
