"""A setting's findings, each from the run that measures it best."""

from typing import Any

from profsweep.analysis.study.model import Run

# The findings that timing alone decides, each with the figure that a run needs for it. If an unprofiled run has the
# figure and not the finding, then the profiler caused what its own run found.
_SEEN_UNPROFILED = {"data_loading": "data_wait_pct", "unsteady_steps": "step_ms", "warm_up": "step_ms"}


def fixes(runs: list[Run]) -> list[dict[str, Any]]:
    """The largest saving first, each with its `run`. A profiler's overhead dilutes some shares and inflates others."""
    repeats: dict[str, list[Run]] = {}
    for run in sorted(runs, key=lambda run: (run.record.profiler != "none", not run.on_gpu)):
        if run.metrics:
            repeats.setdefault(run.record.profiler, []).append(run)
    found: dict[str, dict[str, Any] | None] = {}
    for profiler, own in repeats.items():
        found = _usual(own) | found
        for name, figure in _SEEN_UNPROFILED.items() if profiler == "none" else ():
            if own[0].metrics.get(figure) is not None:
                found.setdefault(name, None)
    return sorted(filter(None, found.values()), key=_saving, reverse=True)


def _usual(repeats: list[Run]) -> dict[str, dict[str, Any] | None]:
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
