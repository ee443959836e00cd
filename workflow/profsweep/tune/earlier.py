"""A tuning whose trials were whole runs. It has no journal to go through again, so its answer stands as it is."""

from dataclasses import replace

from profsweep import digests
from profsweep.engine import controller, job
from profsweep.postprocess.study_tables import TUNING, read_tuning
from profsweep.results import analysed
from profsweep.results.fingerprint import Judge
from profsweep.results.layout import Results, stored
from profsweep.results.record import GOOD, StudyRecord
from profsweep.trials.runs import Runs


def reopen(runs: Runs) -> bool:
    """Analyses its runs again. False if there is none, or the program or its settings have changed since."""
    results = Results(runs.whole_plan.results)
    if not (results.folder / TUNING).exists():
        return False
    if "tuned_by_steps_alone" not in {caution.id for caution in read_tuning(results.folder)[0]["cautions"]}:
        return False
    records = [
        one for name in StudyRecord.load(results.folder).runs if (one := stored(results.run(name))) and one.trial
    ]
    plan = runs.plan_of_baseline()
    (spec,), baseline = plan.runs, next((one for one in records if one.run == plan.runs[0].name), None)
    if not (
        baseline
        and baseline.status in GOOD
        and Judge(plan.folder).is_current(baseline, results.run(spec.name), spec.request)
    ):
        return False
    work = controller.draft(plan, False)
    for record in records:
        key = digests.of_analysis(spec.analysis, record.samples_per_step, record.total)
        if record.status in GOOD and not (record.analysis_key == key and analysed.is_whole(results.run(record.run))):
            job.analyse(work, replace(spec, record=record, analysis_key=key), None)
    runs.names[:] = [record.run for record in records]
    return True
