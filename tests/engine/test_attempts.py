import pytest

from profsweep.engine import attempts
from profsweep.engine.slurm import Slurm
from profsweep.results.layout import Results, latest
from profsweep.study import plan
from profsweep.study.settings import config
from tests.rig.studies import SMALL, Study


@pytest.mark.parametrize(
    "notice",
    [
        "slurmstepd-n1: error: *** JOB 7 ON n1 CANCELLED AT 2026-12-25T17:01:22 ***\n",
        "[2026-12-25T17:01:42.347] error: *** JOB 7 ON n1 CANCELLED AT 2026-12-25T17:01:42 "
        "DUE to SIGNAL Terminated ***\n",
    ],
    ids=["24.11", "26.05"],
)
def test_slurms_notice_reaches_the_log_of_a_job_that_it_ended(tmp_path, notice):
    study = Study(tmp_path / "study", SMALL + "command: python work.py")
    results = Results(study.results)
    [spec] = plan.make(config.load(study.folder, study.folder / "config.yaml", {}), study.results, "").runs
    attempt = attempts.begin(results, spec, "7")
    log = results.work / "invocation/slurm/rule_capture" / spec.name / "7.log"
    log.parent.mkdir(parents=True)
    log.write_text(f"Building DAG of jobs...\n{notice}WorkflowError: interrupted\n")

    record = attempts.settle(results, attempt, Slurm(study.results), "FAILED")
    assert "cancelled" in record.error
    assert (latest(results.run(spec.name)) / "job.log").read_text() == notice


def test_a_warning_of_the_plan_stays_with_its_capture(tmp_path):
    study = Study(tmp_path, SMALL + "command: mpirun -np 1 python work.py")
    results = Results(study.results)
    [spec] = plan.make(config.load(study.folder, study.folder / "config.yaml", {}), study.results, "").runs
    record = attempts.judged(attempts.begin(results, spec), 0)
    assert [warning.id for warning in record.warnings] == ["ranks_confined_to_one_core"]
