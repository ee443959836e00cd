"""A setting's findings, each from the run that measures it best."""

from statistics import fmean
from typing import Any

from profsweep.analysis.findings.precedence import is_urgent, of_whole_training, urgency
from profsweep.analysis.study.model import Run

# The findings that timing alone decides, each with the figure that a run needs for it. If an unprofiled run has the
# figure and not the finding, then the profiler caused what its own run found.
_BY_STEPS = (
    *("unsteady_steps", "warm_up", "periodic_work", "busy_node"),
    *("garbage_collection", "debugging_on", "too_many_threads", "recompiling"),
)
_SEEN_UNPROFILED = {"data_loading": "data_wait_pct", **dict.fromkeys(_BY_STEPS, "step_ms")}


def fixes(runs: list[Run]) -> list[dict[str, Any]]:
    """The most urgent first, each with its `run`. A profiler's overhead dilutes some shares and inflates others."""
    repeats: dict[str, list[Run]] = {}
    for run in sorted(runs, key=lambda run: (run.record.profiler != "none", not run.on_gpu)):
        if run.metrics:
            repeats.setdefault(run.record.profiler, []).append(run)
    found: dict[str, dict[str, Any] | None] = {}
    shares = [share for run in repeats.get("none", ()) if (share := run.metrics.get("steps_pct"))]
    for profiler, own in repeats.items():
        # A traced run knows only its steps.
        steps_pct = fmean(shares) if shares and not own[0].metrics.get("steps_pct") else None
        found = {name: of_whole_training(row, steps_pct) for name, row in _usual(own).items()} | found
        for name, figure in _SEEN_UNPROFILED.items() if profiler == "none" else ():
            if own[0].metrics.get(figure) is not None:
                found.setdefault(name, None)
    return sorted(filter(None, found.values()), key=urgency)


def first_fixes(runs: list[Run]) -> list[dict[str, Any]]:
    """Those that come before any saving, such as a busy node, and the first of the others."""
    found = fixes(runs)
    return found[: 1 + sum(map(is_urgent, found))]


def _usual(repeats: list[Run]) -> dict[str, dict[str, Any]]:
    """Those that half the repeats have, each as the middle one of them has it, so that evidence and saving agree."""
    alike: dict[str, list[dict[str, Any]]] = {}
    for run in repeats:
        for row in run.findings:
            about = {"run": run.record.run, "overhead_pct": run.metrics.get("overhead_pct")}
            alike.setdefault(row["id"], []).append(row | about)
    usual = {name: rows for name, rows in alike.items() if 2 * len(rows) >= len(repeats)}
    return {name: sorted(rows, key=_saving)[(len(rows) - 1) // 2] for name, rows in usual.items()}


def _saving(row: dict[str, Any]) -> float:
    return -1 if row["saving_pct"] is None else float(row["saving_pct"])
