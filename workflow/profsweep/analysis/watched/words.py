"""The events of a watched job in sentences."""

import time

from profsweep.analysis.findings.pointing import place
from profsweep.analysis.watched.causes import OWN_CODE, Cause
from profsweep.analysis.watched.endings import Ending
from profsweep.analysis.watched.leaks import Leak
from profsweep.probe.watching.protocol import STARTUP
from profsweep.trace.watched import Place, Process
from profsweep.wording import count, duration, listed, megabytes, milliseconds

_PHASES = {
    "data": "the wait for data",
    "forward": "the forward pass",
    "backward": "the backward pass",
    "optimizer": "the optimizer",
    "wait": "communication between the ranks",
    OWN_CODE: "your own code between the phases",
}
_DOING = {
    STARTUP: "starting up",
    "data": "waiting for data",
    "wait": "waiting for the other ranks",
    "validation": "validating",
    "checkpoint": "saving a checkpoint",
    "compiling": "compiling",
    "": "running your own code",
}
_OUTSIDE = {
    "storage": "In the slower steps, the loader's workers wait for longer, probably for storage.",
    "neighbours": "In the slower steps, other jobs have its cores.",
    "throttled": "In the slower steps, heat or a power fault has lowered a GPU's clocks.",
    "garbage": "The difference is in Python's garbage collections.",
}
_SLURMS_REASONS = {
    "TIMEOUT": "it reached its time limit",
    "OUT_OF_MEMORY": "it ran out of memory",
    "PREEMPTED": "it was pre-empted",
    "REQUEUED": "it was requeued",
    "CANCELLED": "it was cancelled",
    "NODE_FAIL": "a node failed",
    "DEADLINE": "it reached its deadline",
    "FAILED": "its script ended with an error",
}
# A record that is older than this may not say what a job was doing in the end.
_STALE_S = 5


def clock(unix: float) -> str:
    return time.strftime("%a %d %b %H:%M", time.localtime(unix))


def against(now_ms: float, before_ms: float) -> str:
    ratio = now_ms / before_ms
    if ratio >= 2:
        return f"{ratio:.1f} times as long"
    return "as long" if abs(ratio - 1) < 0.005 else f"{abs(ratio - 1):.0%} {'longer' if ratio > 1 else 'shorter'}"


def of_change(before_ms: float, after_ms: float, over_s: float | None, is_at_restart: bool, cause: Cause) -> str:
    when = f"Over the next {duration(over_s)}, a" if over_s else "With the new start, a" if is_at_restart else "A"
    change = (
        f"{when} step went from {milliseconds(before_ms)} to {milliseconds(after_ms)} ({against(after_ms, before_ms)})."
    )
    if not cause.phase:
        return f"{change} {_outside(cause, 'No one phase accounts for that.')}".rstrip()
    grew = f"{'grew' if cause.ms > 0 else 'shrank'} by {milliseconds(abs(cause.ms))}"
    subject = _PHASES[cause.phase]
    subject = f"On {_ranks(cause)}, {subject}" if cause.ranks else subject[0].upper() + subject[1:]
    return f"{change} {subject} {grew}{_at(cause)}. {_OUTSIDE.get(cause.outside, '')}".rstrip()


def of_stall(longest_ms: float, cause: Cause) -> str:
    said = f"One step took {milliseconds(longest_ms)}."
    on = f" on {_ranks(cause)}" if cause.ranks else ""
    return f"{said} The time went to {_PHASES[cause.phase]}{on}{_at(cause)}." if cause.phase else said


def of_leak(leak: Leak) -> str:
    whose = f"The memory on {leak.host}" if leak.rank is None else f"The memory of rank {leak.rank} on {leak.host}"
    said = f"{whose} began to grow, by {megabytes(3600 * leak.mb_a_second)} an hour."
    return (
        f"{said} The variable `{leak.holder.name}` holds it, and is filled at {place(leak.holder.spot)}."
        if leak.holder
        else said
    )


def doing(at: Place) -> str:
    what = _DOING.get(at.phase) or f"in {_PHASES[at.phase]}"
    return f"{what} at {place(at.spot)}" if at.spot.file else what


def failure(process: Process) -> str:
    spot = process.record.failed_at
    return f"ended with {process.record.left_off}{f' at {place(spot)}' if spot.file else ''}"


def of_ending(ending: Ending) -> str:
    """For one that is neither running nor finished."""
    start, culprit = ending.start, ending.culprit
    if start is None:
        return f"It left no record.{_slurms_word(ending)}"
    if culprit is None:
        last = f"The records stop here, with the training {doing(start.leader.doing)}."
        why = (
            start.leader.record.error
            or "It was killed together with its recorder, or the records could not be written."
        )
        return f"{last} {why}{_slurms_word(ending)}"
    who = f"Rank {culprit.record.rank} on {culprit.header.host}" if culprit is not start.leader else "The training"
    if ending.how == "failed":
        said = f"{who} {failure(culprit)}."
    elif (age_s := ending.unix - culprit.unix[-1]) > _STALE_S:
        said = f"{who} was killed. At its last record, {duration(age_s)} earlier, it was {doing(culprit.doing)}."
    else:
        said = f"{who} was {'stopped' if culprit.record.left_off else 'killed'} while it was {doing(culprit.doing)}."
    idle_s = culprit["behind_ms"][-1] / 1000
    if culprit.record.first_step_unix and idle_s > max(_STALE_S, 5 * culprit["longest_ms"].max() / 1000):
        said += f" It had made no step for {duration(idle_s)}."
    return f"{said}{_slurms_word(ending)}{_loss(ending)}"


def _slurms_word(ending: Ending) -> str:
    reason = _SLURMS_REASONS.get(ending.slurm_state)
    return f" Slurm says that {reason} ({ending.slurm_state})." if reason else ""


def _loss(ending: Ending) -> str:
    if ending.lost_steps is None or ending.lost_s is None:
        return ""
    if not ending.lost_steps:
        is_exact = ending.start and ending.start.leader.record.left_off
        return f" Its last checkpoint has every step{'' if is_exact else ' up to its last record'}."
    work = f"{count(ending.lost_steps, 'step')} ({duration(ending.lost_s)})"
    if ending.has_checkpoint:
        return f" The work since its last checkpoint is lost: {work}."
    return f" No checkpoint was seen, so all its work may be lost: {work}."


def _ranks(cause: Cause) -> str:
    return f"{'rank' if len(cause.ranks) == 1 else 'ranks'} {listed(cause.ranks)} ({listed(cause.hosts)})"


def _at(cause: Cause) -> str:
    return f", at {place(cause.spot)}" if cause.spot else ""


def _outside(cause: Cause, otherwise: str) -> str:
    said = _OUTSIDE.get(cause.outside, otherwise)
    return f"The change is on {_ranks(cause)}. {said}" if cause.ranks else said
