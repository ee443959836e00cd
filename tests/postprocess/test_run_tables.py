import pytest

from profsweep import ProfsweepError
from profsweep.postprocess.run_tables import analyse_run
from profsweep.results.files import read_record
from profsweep.results.record import RunRecord
from tests.rig.made_traces import A100, TorchTrace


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


@pytest.mark.parametrize(
    ("record", "devices", "warned"),
    [
        ({"resources": {"gpus": 1}, "slurm_job": "7"}, [], True),
        ({"resources": {"gpus": 1}}, [A100], True),
        ({"sources": ["brought.json"]}, [A100], True),
        ({"resources": {"gpus": 1}}, [], False),
        ({"sources": ["brought.json"]}, [], False),
    ],
)
def test_only_a_run_that_had_a_gpu_is_warned_that_it_used_none(run, record, devices, warned):
    RunRecord("r", "p", "torch", "ok", **record).save(run)
    for path in run.glob("raw/*"):
        TorchTrace(deviceProperties=[{"id": 0, **device} for device in devices]).steps(0, 100, 200).save(path)
    analyse_run(run, {})
    assert ("no_gpu_activity" in [one["id"] for one in read_record(run / "analysis.json")["warnings"]]) == warned


def test_a_failed_analysis_does_not_leave_the_last_one_standing(run):
    analyse_run(run, {})
    with pytest.raises(ProfsweepError, match="key node"):
        analyse_run(run, {"key_node": "absent"})
    assert not (run / "analysis.json").exists()
