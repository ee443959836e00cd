"""Whether the cluster would take a study's IPUJobs. It is asked with a dry run, so nothing is created."""

from profsweep.doctor.check import Check, one_line
from profsweep.engine.kubernetes import preflight
from profsweep.errors import ProfsweepError
from profsweep.study.spec import Plan


def check(plan: Plan) -> list[Check]:
    try:
        places = preflight.check(plan.runs)
    except ProfsweepError as error:
        remedy = "`profsweep run -n` shows the IPUJob, and docs/ipu.md the rights that it takes."
        return [Check("kubernetes", "failed", one_line(str(error)), remedy)]
    unseen = "The image, volumes, set-up and program exist only inside a pod."
    return [
        Check("kubernetes", "ok", f"The IPUJob is accepted by {' and '.join(places)}."),
        Check("pod", "skipped", unseen, "Try one short run."),
    ]
