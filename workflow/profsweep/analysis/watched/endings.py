"""How each start of the training ended, and the work that was lost with it."""

from dataclasses import dataclass

from profsweep.analysis.watched.story import RUNNING, Attempt, Start, Story
from profsweep.probe.protocol import FINISHED
from profsweep.trace.watched import Process

_UNDISTURBED = ("", RUNNING, "COMPLETED")


@dataclass(frozen=True)
class Ending:
    attempt: Attempt
    start: Start | None
    """None where no process of the job has left a record."""
    how: str
    """`running`, `finished`, `failed`, `killed`, or `unrecorded` if the records stop before the training did."""
    unix: float
    slurm_state: str = ""
    culprit: Process | None = None
    """The rank that failed, or else the first that went."""
    lost_steps: int | None = None
    lost_s: float | None = None
    has_checkpoint: bool = False


def endings_of(story: Story) -> list[Ending]:
    found = []
    for attempt in story.attempts:
        state = attempt.slurm.state if attempt.slurm else ""
        found += [_of_start(attempt, start, state if start is attempt.starts[-1] else "") for start in attempt.starts]
        if not attempt.starts:
            found.append(
                Ending(attempt, None, "running" if attempt.is_running else "unrecorded", attempt.ended_unix, state)
            )
    return found


def _of_start(attempt: Attempt, start: Start, state: str) -> Ending:
    record, is_last = start.leader.record, start is attempt.starts[-1]
    if attempt.is_running and is_last and not start.is_over:
        return Ending(attempt, start, "running", attempt.ended_unix, state)
    unix = start.span[1] if start.is_over or not is_last else attempt.ended_unix
    if start.has_finished and state in (*_UNDISTURBED, "FAILED"):
        return Ending(attempt, start, "finished", unix, state)
    if record.error or (not start.is_over and state in _UNDISTURBED):
        return Ending(attempt, start, "unrecorded", start.span[1], state)

    # When one rank fails or is killed, the others fail after it.
    gone = [rank for rank in start.ranks if rank.record.is_gone and rank.record.left_off != FINISHED]
    culprit = min(gone, key=lambda rank: rank.unix[-1], default=start.leader)
    by_slurm = state not in (*_UNDISTURBED, "FAILED")
    how = "failed" if culprit.record.left_off and not by_slurm else "killed"
    culprit = start.leader if by_slurm and state != "OUT_OF_MEMORY" else culprit
    if record.first_step_unix is None:
        return Ending(attempt, start, how, unix, state, culprit)
    saved = max(filter(None, (rank.record.saved for rank in start.ranks)), default=None)
    steps, since = saved or (0, record.first_step_unix)
    lost_steps = max(record.steps_made - steps, 0)
    lost_s = max(unix - since, 0) if lost_steps else 0
    return Ending(attempt, start, how, unix, state, culprit, lost_steps, lost_s, saved is not None)
