"""The usual findings, for a whole watched job. Those that need a trace or the time of each single step cannot come."""

from collections import Counter

import numpy as np
import pandas as pd

from profsweep.analysis import findings
from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding
from profsweep.analysis.findings.rules import garbage_collection, growing_memory, recompiling
from profsweep.analysis.outlook import Outlook, Part
from profsweep.analysis.result import Analysis, Metric
from profsweep.analysis.watched.leaks import Leak
from profsweep.analysis.watched.pace import Change, Pace
from profsweep.analysis.watched.story import Story
from profsweep.capture import growth
from profsweep.probe.events import PAUSES
from profsweep.probe.watching.protocol import GPU_COLUMNS, STARTUP, TOTALS, WORKER
from profsweep.trace.readers.probe import Spot
from profsweep.trace.watched import Place
from profsweep.wording import duration, megabytes

_SUMMED = (*TOTALS, "core_wait_ms", "neighbours_ms")
# A program compiles a few times as its shapes become dynamic.
_RECOMPILED_STEPS = 3


def findings_of(
    story: Story, pace: Pace, changes: list[Change], hours: pd.DataFrame, leak: Leak | None
) -> pd.DataFrame:
    if not len(pace):
        return findings.find(Analysis())
    ranks = _by_rank(story)
    own, seconds = ranks.iloc[0], dict(zip(hours["category"], hours["seconds"], strict=True))
    leader = max((start.leader for start in story.trainings), key=lambda one: one["steps"].sum())
    record, lines = leader.record, _lines_by_rank(story)
    for (phase, spot), ms in lines[int(ranks.index[0])].items():
        if phase in ("data", "validation"):
            record.loading_lines.setdefault(phase, []).append((spot, ms / 1000))
    if record.loader and record.loader.workers:
        record.loader.fetching_s, record.loader.computing_s = own["fetching_ms"] / 1000, own["computing_ms"] / 1000
        record.loader.lines = [
            (spot, ms) for (phase, spot), ms in lines[int(ranks.index[0])].items() if phase == WORKER
        ]
    analysis = Analysis(
        _metrics(story, ranks, record.timing_source),
        _tables(ranks, own["forward_ms"] > 0),
        system={"window": "steps"},
        setup={
            name: getattr(record.feed, name) for name in ("workers", "persistent", "pinned", "epoch_steps", "start_s")
        },
        details={"at_lines": _at_lines(lines, ranks)},
        records={0: record},
        outlook=_outlook(own, seconds, _growth(pace, changes)),
    )
    facts = Facts(analysis, None)
    of_totals = [_collecting(facts, leader["step_ms"].sum()), _compiling(facts, own, story.seconds)]
    of_totals.append(_growing(leak, story) if leak else None)
    return findings.find(analysis, more=filter(None, of_totals)).assign(sweep="")


def _by_rank(story: Story) -> pd.DataFrame:
    rows = [
        {"rank": one.record.rank, "host": one.header.host, **{name: one[name].clip(0).sum() for name in _SUMMED}}
        for start in story.trainings
        for one in start.ranks
    ]
    table = pd.DataFrame(rows).groupby("rank").agg({"host": "last", **dict.fromkeys(_SUMMED, "sum")})
    return table[table["step_ms"] > 0]


def _lines_by_rank(story: Story) -> dict[int, Counter[Place]]:
    lines: dict[int, Counter[Place]] = {}
    for rank in (rank for start in story.trainings for rank in start.ranks):
        lines.setdefault(rank.record.rank, Counter()).update(rank.line_ms())
    return lines


def _metrics(story: Story, ranks: pd.DataFrame, timing_source: str) -> dict[str, Metric]:
    own, shares = ranks.iloc[0], 100 * ranks[list(_SUMMED)].div(ranks["step_ms"], axis=0)
    trained_ms = 1000 * sum(start.span[1] - start.span[0] for start in story.trainings)
    throttled = [one.figures[:, GPU_COLUMNS.index("throttled_pct")] for one in story.gpus]
    return {
        "steps": float(own["steps"]),
        "window_ms": float(own["step_ms"]),
        "steps_pct": float(own["step_ms"]) / 10 / story.seconds,
        "timing_source": timing_source,
        "gpus": 0 if timing_source == "host" else len(ranks),
        "data_wait_pct": float(shares["data_ms"].mean()),
        # The rank that waits least waits for no other.
        "exposed_comm_pct": float(shares["wait_ms"].min()),
        "cpu_wait_pct": min(100 * float(ranks["core_wait_ms"].max()) / trained_ms, 100),
        "neighbours_pct": min(100 * float(ranks["neighbours_ms"].max()) / trained_ms, 100),
        "gpu_throttled_pct": max((float(np.nan_to_num(values).mean()) for values in throttled), default=None),
    }


def _tables(ranks: pd.DataFrame, has_phases: bool) -> dict[str, pd.DataFrame]:
    table = ranks.reset_index().assign(
        window_ms=lambda own: own["step_ms"],
        data_wait_ms=lambda own: own["data_ms"],
        data_wait_pct=lambda own: 100 * own["data_ms"] / own["step_ms"],
        compute_ms=lambda own: own["forward_ms"] + own["backward_ms"] + own["optimizer_ms"],
        straggler=lambda own: own.index == own["wait_ms"].idxmin(),
    )
    phases = ["data", "forward", "backward", "optimizer"] if has_phases else []
    return {
        "ranks": table,
        "devices": table[["rank", "window_ms", "data_wait_pct"]],
        "phases": pd.DataFrame({"phase": phases, "host_ms": [ranks[f"{phase}_ms"].mean() for phase in phases]}),
        "steps": pd.DataFrame({"step": [], "selected": []}),
    }


def _at_lines(lines: dict[int, Counter[Place]], ranks: pd.DataFrame) -> pd.DataFrame:
    """A row keeps only its costliest lines. The rest of the steps' time is at no line."""
    rows = []
    for rank, step_ms in ranks["step_ms"].items():
        own = {
            place: ms for place, ms in lines[int(str(rank))].items() if place.phase not in (*PAUSES, STARTUP, WORKER)
        }
        rows += [(rank, _as_stack(spot), phase, ms) for (phase, spot), ms in own.items()]
        rows.append((rank, "", "unknown", max(step_ms - sum(own.values()), 0)))
    return pd.DataFrame(rows, columns=["rank", "stack", "phase", "host_ms"]).assign(
        step=0, gpu_wait_ms=0, gpu_idle_ms=0
    )


def _as_stack(spot: Spot) -> str:
    """As the probe's own stacks name a file of the study."""
    file = spot.file if spot.file.startswith("/") else f"./{spot.file}"
    return f"{file}({spot.line}): {spot.function}" if spot.file else ""


def _growth(pace: Pace, changes: list[Change]) -> growth.Line | None:
    """A few sudden changes in one direction would fit a line too."""
    if not changes or not all(change.until_unix for change in changes):
        return None
    made = np.cumsum(pace.steps)
    numbers = np.linspace(made[0], made[-1], min(len(pace), 400))
    line = growth.line_through(numbers.tolist(), np.interp(numbers, made, pace.ms / pace.steps / 1000).tolist())
    return line if line and line.is_clear and line.start > 0 else None


def _outlook(own: "pd.Series[float]", seconds: dict[str, float], rising: growth.Line | None) -> Outlook:
    """The job so far."""
    steps = own["steps"]
    parts = {phase: Part(max(own[f"{phase}s"], 1), seconds[phase]) for phase in PAUSES}
    parts["steps"] = Part(steps, own["step_ms"] / 1000)
    parts["startup"] = Part(1, max(sum(seconds.values()) - sum(part.seconds for part in parts.values()), 0))
    return Outlook(steps, True, parts, own["step_ms"] / 1000 / steps, int(steps), rising, steps, 0, 0, steps, None)


def _collecting(facts: Facts, step_ms: float) -> Finding | None:
    (_, every_ns, full_ns), (full_ones, longest_ns) = (
        (facts.probe.collections or [(0, 0, 0)])[0],
        facts.probe.full_collections,
    )
    return garbage_collection.judge(
        facts, every_ns / 1e4 / step_ms, full_ns / 1e4 / step_ms, full_ones, longest_ns / 1e6
    )


def _compiling(facts: Facts, own: "pd.Series[float]", job_s: float) -> Finding | None:
    lost_s, steps = own["compiling_ms"] / 1000, getattr(facts.probe, "steps_compiled", 0)
    is_notable = 100 * lost_s / job_s >= WORTH_FIXING_PCT or facts.probe.compiler.has_given_up
    return (
        recompiling.worded(facts, 100 * lost_s / job_s, steps, lost_s)
        if is_notable and steps >= _RECOMPILED_STEPS
        else None
    )


def _growing(leak: Leak, story: Story) -> Finding:
    """Its rate is of the steps in which it grew."""
    start = next(start for start in story.trainings[::-1] if start.span[0] <= leak.last_unix)
    steps = start.leader["steps"][start.leader.unix > leak.since_unix].sum()
    mb_a_step = leak.mb_a_second * (start.span[1] - leak.since_unix) / max(steps, 1)
    full_s = leak.full_unix - start.span[0]
    outcome = (
        f"At that rate, it fills the {megabytes(leak.limit_mb)} of {leak.host} after {duration(full_s)} of training."
    )
    return growing_memory.worded("Host", mb_a_step, leak.holder, outcome, leak.is_weighed)
