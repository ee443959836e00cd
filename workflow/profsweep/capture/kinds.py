"""What a job comes to under its profiler: its kind of run, and what that leaves out."""

from __future__ import annotations

from profsweep.capture.profilers import Profiler
from profsweep.probe.job import AUTO_TIMED, AUTO_TRACED, EPOCH, FIXED, SECONDS, TAKE_TURNS, Job


def adapt(job: Job, profiler: type[Profiler]) -> None:
    job.kind = job.kind or _kind(job, profiler)
    job.supervision.chose_window = job.kind in (AUTO_TIMED, AUTO_TRACED)
    capture = job.capture
    if job.collect or job.trial.kind or profiler.replays:
        capture.lines = capture.inspect = False
    if capture.skip_ahead is None:
        # After an epoch that was cut short, a program would write a false checkpoint, or call half a cache complete.
        capture.skip_ahead = capture.divert_checkpoints and not capture.writable
    if job.kind not in (AUTO_TIMED, EPOCH, TAKE_TURNS) or job.collect or not profiler.can_wait:
        capture.skip_ahead = False
    if not profiler.can_wait:
        capture.inspect = False
    if job.kind == TAKE_TURNS:  # the task of the side that waits would disturb the other
        capture.sample_seconds = capture.sample_seconds and max(capture.sample_seconds, 1)
    if profiler.replays:
        capture.trace_ranks, capture.sample_seconds = capture.trace_ranks[:1] or [0], 0


def _kind(job: Job, profiler: type[Profiler]) -> str:
    steps = job.steps
    if steps.epoch:
        return EPOCH
    if steps.duration:
        return SECONDS
    if steps.skip is None and steps.record is None and profiler.can_wait and not job.collect:
        return AUTO_TRACED if profiler.tracer else AUTO_TIMED
    return FIXED
