"""From a run's projection to the outlook that its findings are measured against."""

from dataclasses import replace

from profsweep.analysis.job.projection import Asked, Projection
from profsweep.analysis.job.seen import Seen
from profsweep.analysis.outlook import Outlook, Part

_LONG_RUN = 10**7
_TELLING_TURNS = 9


def outlook(projection: Projection, seen: Seen, asked: Asked, loop_progress: tuple[int, int, int] | None) -> Outlook:
    known = projection.steps() or _by_loop(loop_progress, projection.epoch if projection.has_epochs else 0)
    steps, pace, memory = (
        projection.within_time_limit(known) if known else _LONG_RUN,
        projection.pace,
        projection.memory,
    )
    parts = {name: Part(count, seconds.usual) for name, (count, seconds) in projection.of_training(steps).items()}
    if not known:
        parts["startup"] = Part(1, 0)
    if pace.line and not known:  # without an end, the growth would leave nothing else a share
        parts["steps"] = replace(parts["steps"], seconds=steps * pace.step.usual)
    leak_mb, filling_mb = 0.0, 0.0
    if memory:
        leak_mb = memory.mb_a_step + (memory.mb_an_epoch / projection.epoch if projection.epoch else 0)
        filling_mb = 0 if leak_mb else memory.filling_mb_a_step
    return Outlook(
        steps,
        bool(known),
        parts,
        pace.step.usual,
        seen.course.count,
        pace.line,
        min(steps, projection.epoch) if pace.grows_anew else steps,
        memory.peak_mb if memory else 0,
        leak_mb or filling_mb,
        min(steps, projection.epoch) if filling_mb else steps,
        1024 * asked.mem_gb if asked.mem_gb else None,
    )


def _by_loop(progress: tuple[int, int, int] | None, epoch_steps: float) -> float | None:
    """From the turns of the program's outermost loop. Among the first few, only an epoch has a known length."""
    if progress is None:
        return None
    steps, turns, all_turns = progress
    if epoch_steps and turns <= steps / epoch_steps <= turns + 1:
        return all_turns * epoch_steps
    return all_turns * steps / (turns + 1) if turns >= _TELLING_TURNS else None
