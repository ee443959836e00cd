"""The job holds GPUs that do no work."""

from profsweep.analysis.findings.finding import Facts, Finding
from profsweep.wording import count

# A device that only had a context made on it, or one tensor copied to it, is not in use.
AT_WORK_PCT = 1.0


def check(facts: Facts) -> Finding | None:
    devices, record = facts.table("devices"), facts.record
    # Timing alone cannot see the GPUs, and a trace of some ranks cannot speak for the rest.
    if devices.empty or facts.analysis.metrics.get("timing_source") in ("host", "device_events"):
        return None
    if record and (record.ranks or 1) > facts.figure("ranks"):
        return None
    busy = 100 - devices["idle_pct"].dropna()
    used = int((busy >= busy.max() * AT_WORK_PCT / 100).sum())
    # GPUs that a process can merely see may belong to other jobs, so only those asked for or touched are counted.
    asked = record.resources if record else {}
    held = max(int(asked.get("gpus") or 0) * int(asked.get("nodes") or 1), len(busy))
    # Outside a scheduler nothing is held, and a run on the CPU is a choice.
    if used >= held or not (used or (record and record.slurm_job)):
        return None
    if not used:
        advice = "Check that the model and the batches are moved to the GPU, and that the framework is a GPU build."
        return Finding(
            "unused_gpus",
            None,
            f"The job holds {count(held, 'GPU')}, but no GPU work was traced.",
            advice,
            "No GPU in use",
        )
    launcher = "launcher: torchrun\n" if facts.framework == "torch" else ""
    return Finding(
        "unused_gpus",
        100 * (1 - used / held),
        f"Only {used} of the job's {held} GPUs did any real work.",
        f"{facts.how('using_gpus')}, or ask for fewer GPUs.",
        "Unused GPUs",
        f'{launcher}sweep:\n  n_gpus: [{used}, {held}]\nresources:\n  gpus: "{{{{ n_gpus }}}}"',
    )
