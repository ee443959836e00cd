"""Where a change in step time comes from: the causes that add up to it, and what moved most."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from profsweep.analysis.study.model import Run

# Cause, its columns in steps.csv and in summary.csv, and its name in a sentence. Together they make up a GPU step.
_GPU_CAUSES = (
    ("compute", "compute_ms", "compute_pct", "compute"),
    ("communication", "exposed_comm_ms", "exposed_comm_pct", "exposed communication"),
    ("copies", "exposed_copy_ms", "exposed_copy_pct", "exposed copies"),
    ("data_loading", "data_wait_ms", "data_wait_pct", "data loading"),
    ("launch", "idle_launch_ms", "idle_launch_pct", "waiting for launches"),
    ("synchronisation", "idle_sync_ms", "idle_sync_pct", "host synchronisation"),
    ("other_idle", "idle_other_ms", "idle_other_pct", "other idle time"),
)
_IDLE_CAUSES = ("data_loading", "launch", "synchronisation", "other_idle")
CAUSE_WORDS = {cause: words for cause, _, _, words in _GPU_CAUSES}
CAUSE_WORDS |= {"idle": "idle time", "rest": "the step's own work"}
MOST_MOVERS = 8
# Smaller moves, as a share of the step, only fill the list.
LEAST_MOVE = 0.001


@dataclass(frozen=True)
class Moved:
    """Mean ms a step on each side; for operators and kernels, on one device."""

    name: str
    base_ms: float
    new_ms: float
    change_ms: float


@dataclass(frozen=True)
class Explanation:
    causes: list[Moved]
    phases: list[Moved]
    operators: list[Moved]
    kernels: list[Moved]


@dataclass(frozen=True)
class Side:
    runs: Sequence[Run]
    left_out: Sequence[int | None] = ()
    """For each run, the position of a selected step to leave out of the causes."""
    scale: float = 1.0
    """Multiplies every time, to compare steps that do different amounts of work."""

    def mean(self, parts: Callable[[Run, int | None], Mapping[str, float]]) -> dict[str, float]:
        sums: dict[str, float] = Counter()  # type: ignore[assignment]
        for run, spike in zip(self.runs, self.left_out or [None] * len(self.runs), strict=True):
            for name, time in parts(run, spike).items():
                sums[name] += time * self.scale / len(self.runs)
        return dict(sums)


def explain(base: Side, new: Side) -> Explanation:
    causes = _moves(*_alike(base.mean(_causes), new.mean(_causes)))
    least = LEAST_MOVE * sum(cause.base_ms for cause in causes)
    runs = [*base.runs, *new.runs]
    on_gpu = all(run.on_gpu for run in runs)

    def movers(table: str, name: str, time: str, summed_over: str = "") -> list[Moved]:
        before, after = (
            side.mean(lambda run, _: _per_step(run, table, name, time, summed_over)) for side in (base, new)
        )
        # What one side did not record has not gone away.
        moves = _moves(before, after) if before and after else []
        return [move for move in moves if abs(move.change_ms) > least and move.name != "(no operator)"][:MOST_MOVERS]

    return Explanation(
        causes,
        [] if on_gpu else movers("phases", "phase", "host_ms"),
        movers("ops", "name", *(("gpu_ms", "gpus") if on_gpu else ("self_host_ms", "ranks"))),
        movers("kernels", "name", "total_ms", "gpus"),
    )


def main_cause(causes: Sequence[Moved]) -> str:
    """A sentence that names the cause which did most in the direction of the whole change."""
    whole = sum(cause.change_ms for cause in causes)
    if len(causes) < 2 or whole == 0:
        return ""
    main = max(causes, key=lambda cause: cause.change_ms / whole)
    share, outcome = main.change_ms / whole, "slowdown" if whole > 0 else "gain"
    if share > 0.995:
        offset = ", and other causes offset part of it" if share > 1.05 else ""
        return f"All of the {outcome} is in {CAUSE_WORDS[main.name]}{offset}."
    return f"{share:.0%} of the {outcome} is in {CAUSE_WORDS[main.name]}."


def _causes(run: Run, spike: int | None) -> dict[str, float]:
    if not len(run.steps):
        whole = run.whole_ms
        parts = {
            cause: run.metrics[share] * whole / 100
            for cause, _, share, _ in _GPU_CAUSES
            if run.metrics.get(share) is not None
        }
    else:
        steps = run.table("steps")
        steps = steps[steps["selected"] & (steps["step_ms"] > 0)].reset_index(drop=True)
        steps = steps if spike is None else steps.drop(index=spike)
        whole = float(steps["step_ms"].mean())
        steps = steps.dropna(axis="columns", how="all")
        parts = {cause: float(steps[time].sum()) / len(steps) for cause, time, _, _ in _GPU_CAUSES if time in steps}
    # Without a GPU trace only the wait for data is known.
    rest = whole - sum(parts.values())
    return parts | ({"rest": rest} if abs(rest) > LEAST_MOVE * whole else {})


def _alike(base: Mapping[str, float], new: Mapping[str, float]) -> list[dict[str, float]]:
    """A cause that one side cannot see has not gone away, so it is joined with those that it may hide in."""
    joined = dict.fromkeys(base.keys() ^ new.keys(), "rest")
    if joined.keys() & _IDLE_CAUSES and "other_idle" in base.keys() & new.keys():
        joined |= dict.fromkeys(_IDLE_CAUSES, "idle")
    sides: list[dict[str, float]] = [defaultdict(float), defaultdict(float)]
    for sums, parts in zip(sides, (base, new), strict=True):
        for cause, time in parts.items():
            sums[joined.get(cause, cause)] += time
    return sides


def _per_step(run: Run, table: str, name: str, time: str, summed_over: str) -> dict[str, float]:
    rows = run.table(table)
    if rows.empty or rows[time].isna().all():
        return {}
    steps = float(len(run.steps) or 1)
    if len(run.steps) and run.system.get("window", "steps") != "steps":
        steps = run.metrics["window_ms"] / run.steps.mean()
    sums = rows.groupby(name)[time].sum() / steps / (run.metrics.get(summed_over) or 1)
    return {str(key): float(value) for key, value in sums.items()}


def _moves(base: Mapping[str, float], new: Mapping[str, float]) -> list[Moved]:
    times = ((name, base.get(name, 0.0), new.get(name, 0.0)) for name in {**base, **new})
    moves = (Moved(name, before, after, after - before) for name, before, after in times if before or after)
    return sorted(moves, key=lambda move: -abs(move.change_ms))
