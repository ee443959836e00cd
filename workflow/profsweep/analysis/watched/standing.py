"""How a watched job stands, in a few sentences and one row."""

from dataclasses import dataclass, field
from typing import Any

from profsweep.analysis.watched import words
from profsweep.analysis.watched.ahead import Ahead, Speed
from profsweep.analysis.watched.endings import Ending
from profsweep.analysis.watched.story import Story
from profsweep.probe.watching.protocol import period_s
from profsweep.results import notices
from profsweep.results.notices import Notice, notice
from profsweep.wording import count, duration, milliseconds

# A running job is remarked on once it has made no step, or left no record, for so long, and far longer than usual.
_QUIET_S = 30


@dataclass(frozen=True)
class Standing:
    state: str
    """`queued`, `unrecorded`, or how the last start has ended."""
    sentences: list[str]
    warnings: list[Notice]
    figures: dict[str, Any] = field(default_factory=dict)


def standing_of(
    story: Story, endings: list[Ending], speed: Speed | None, ahead: Ahead | None, now_unix: float
) -> Standing:
    warnings = [*(ahead.warnings if ahead else ()), *story.warnings, *_of_probe(story)]
    queued = [
        f"Slurm job {run.job} is in the queue{f' ({run.reason})' if run.reason else ''}." for run in story.waiting[:3]
    ]
    if not endings:
        if queued:
            return Standing("queued", queued, warnings, {"slurm_job": story.waiting[0].job})
        return Standing("unrecorded", ["No job has left a record yet."], [notice("watch_no_probe"), *warnings])

    last, record = endings[-1], endings[-1].start.leader.record if endings[-1].start else None
    made = round(record.earlier_steps + record.steps_made) if record else 0
    sentences = [_headline(story, last), *queued]
    if last.how == "running":
        sentences += _of_running(last, made, speed, ahead, now_unix)
    elif last.how != "finished":
        sentences.insert(1, words.of_ending(last))
    elif later := last.attempt.later_failure:
        sentences.append(f"A later program of the job {words.failure(later)}.")
    elif last.slurm_state == "FAILED":
        sentences.append("Slurm says that the job's script then ended with an error (FAILED).")
    if last.how != "running" and story.trainings:
        sentences.append(_of_steps_made(story))
    if last.how != "running" and speed:
        sentences.append(_of_speed(speed, "In the end, a step took"))
    if lost := [one for one in endings[:-1] if one.lost_steps]:
        steps, lost_s = sum(one.lost_steps or 0 for one in lost), sum(one.lost_s or 0 for one in lost)
        verb = "lost" if all(one.has_checkpoint for one in lost) else "may have lost"
        sentences.append(f"Earlier interruptions {verb} {count(steps, 'step')} ({duration(lost_s)}).")
    if not story.starts and last.how != "running":
        warnings.insert(0, notice("watch_no_probe"))
    elif not story.trainings and (last.how == "finished" or last.slurm_state == "TIMEOUT"):
        warnings.insert(0, notice("watch_no_steps"))
    figures = {
        "slurm_job": last.attempt.name,
        "elapsed_s": story.seconds,
        "steps": made or None,
        "steps_left": ahead and ahead.steps_left and round(ahead.steps_left),
        "step_ms": speed and speed.now_ms,
        "step_before_ms": speed and speed.before_ms,
        "left_s": max(ahead.end_unix - now_unix, 0) if ahead and ahead.end_unix else None,
    }
    return Standing("queued" if queued and last.how != "running" else last.how, sentences, warnings, figures)


def _headline(story: Story, last: Ending) -> str:
    job = f"Slurm job {last.attempt.name}" if last.attempt.name else "The job"
    time = duration(story.seconds) + (f", over {len(story.starts)} starts" if len(story.starts) > 1 else "")
    if last.how == "running":
        return f"{job} has run for {time}."
    if last.attempt.is_running:
        return f"{job} is still running, but its training has ended. That was after {time}."
    if last.how == "finished":
        return f"The training finished. {job} took {time}."
    if last.how == "unrecorded" and not last.attempt.slurm:
        return f"The job's records end after {time}."
    return f"{job} {'ended' if last.how == 'unrecorded' else 'stopped'} after {time}."


def _of_steps_made(story: Story) -> str:
    """A rank that is killed has not told of its last second."""
    records = [start.leader.record for start in story.trainings]
    made = count(sum(one.steps_made for one in records), "step")
    if not all(one.left_off for one in records):
        made = f"at least {made}"
    if len(records) > 1:
        return f"It made {made} in all its starts."
    planned = round(records[0].planned_steps or 0)
    return (
        f"It made {made}, of {planned:,} that it had planned."
        if planned > 1.02 * records[0].steps_made
        else f"It made {made}."
    )


def _of_running(last: Ending, made: int, speed: Speed | None, ahead: Ahead | None, now_unix: float) -> list[str]:
    if last.start is None:
        return ["It has left no record yet. The first comes once a Python has imported PyTorch, JAX or TensorFlow."]
    leader, said = last.start.leader, []
    if not made:
        said.append(f"It has made no step yet, and is {words.doing(leader.doing)}.")
    elif ahead and ahead.steps_left is not None:
        whole = made + round(ahead.steps_left)
        # A trainer counts on from its checkpoint. Of a loop, only the turns since its start are known.
        subject = "It has made" if leader.record.earlier_steps else "Since it was started, it has made"
        said.append(f"{subject} {made:,} of {count(whole, 'step')} ({100 * made // whole}%).")
    else:
        said.append(f"It has made {count(made, 'step')}. How many it will make could not be read from the program.")
    if made and speed:
        said.append(_of_speed(speed, "A step now takes"))
    if ahead and ahead.end_unix:
        left = duration(max(ahead.end_unix - now_unix, 0))
        said.append(f"At this speed it will end in {left}, on {words.clock(ahead.end_unix)}.")
    if ahead and ahead.limit_unix:
        said.append(f"Its time limit is in {duration(max(ahead.limit_unix - now_unix, 0))}.")
    idle_s, silent_s = leader["behind_ms"][-1] / 1000, now_unix - leader.unix[-1]
    if made and idle_s > max(_QUIET_S, 5 * (speed.now_ms if speed else 0) / 1000):
        said.append(f"It has made no step for {duration(idle_s)}, and is {words.doing(leader.doing)}.")
    if leader.record.error:
        said.append(f"These figures are {duration(silent_s)} old. {leader.record.error}")
    elif silent_s > _QUIET_S + 2 * period_s(last.attempt.seconds):
        said.append(f"These figures are {duration(silent_s)} old: its later records could not be written.")
    return said


def _of_speed(speed: Speed, beginning: str) -> str:
    said = f"{beginning} {milliseconds(speed.now_ms)}"
    if speed.before_ms is None:
        return f"{said}."
    return f"{said}, against {milliseconds(speed.before_ms)} before ({words.against(speed.now_ms, speed.before_ms)})."


def _of_probe(story: Story) -> list[Notice]:
    found = [one for start in story.starts for one in notices.from_json(start.leader.record.warnings)]
    for start in story.trainings:
        if len(start.ranks) < (world := start.leader.record.world or 1):
            found.append(notice("watch_missing_ranks", recorded=len(start.ranks), ranks=world))
    return list(dict.fromkeys(found))
