"""From the window to the real run: whether it stands for it, and what the start and an epoch cost."""

from collections.abc import Mapping
from statistics import fmean
from typing import Any

from profsweep.analysis.result import Analysis
from profsweep.analysis.run import plain
from profsweep.analysis.steps.markers import PAUSES
from profsweep.capture import steady
from profsweep.results.notices import from_json, notice
from profsweep.trace.readers.probe import ProbeRecord, Window

# A share of the time that is worth a warning if the window may have missed it.
_MATTERS = 0.05


def add(analysis: Analysis, records: Mapping[int, ProbeRecord], window: Window | None, gpus: int) -> None:
    """`records` are whole, with the steps outside the window."""
    metrics, steps = analysis.metrics, analysis.tables.get("steps")
    times = [] if steps is None else [time for time in steps["step_ms"][steps["selected"]] if time > 0]
    figures: dict[str, Any] = dict.fromkeys(("startup_s", "warmup_s", "validation_s", "checkpoint_s", "epoch_s"))
    figures["mean_error_pct"] = steady.error_pct(times, window.period if window else 0) if len(times) > 2 else None
    if times and window and 0 in records:
        figures |= _costs(analysis, records, window, fmean(times) / 1000)
    figures["epoch_gpu_hours"] = figures["epoch_s"] * gpus / 3600 if figures["epoch_s"] and gpus else None
    metrics |= {name: plain(value) for name, value in figures.items()}
    metrics["steady"] = _is_steady(analysis, times, window) if times else None


def measured_samples(records: Mapping[int, ProbeRecord]) -> float | None:
    """In one step of the whole job."""
    world = max((record.world or 1 for record in records.values()), default=0)
    total = sum(record.feed.samples_per_step for record in records.values())
    return float(f"{total:.4g}") if total and len(records) >= world else None


def _is_steady(analysis: Analysis, times: list[float], window: Window | None) -> bool | None:
    doubt, is_chosen = (window.doubt, window.chosen) if window else (None, False)
    if not (doubt or is_chosen):
        if len(times) < steady.FEWEST:
            return None
        doubt = steady.doubt_about_times(times)
    if doubt and window:
        (reason,) = from_json([doubt])
        about = {"doubt": reason.id, "reason": reason}
        analysis.warnings.append(notice("never_settled", **about) if is_chosen else notice("window_too_early", **about))
    return not doubt


def _costs(analysis: Analysis, records: Mapping[int, ProbeRecord], window: Window, step_s: float) -> dict[str, Any]:
    step_s = float(analysis.metrics["step_ms_mean"] or 0) / 1000 or step_s
    figures: dict[str, Any] = {"startup_s": window.startup_s, "warmup_s": window.before_s - window.first * step_s}
    feed, pausing_s = records[0].feed, 0.0
    epoch = feed.epoch_steps
    for phase in PAUSES:
        seen = max((_occasions(record, phase) for record in records.values()), key=len)
        if seen:
            figures[f"{phase}_s"] = fmean(seen.values())
            apart = (max(seen) - min(seen)) / (len(seen) - 1) if len(seen) > 1 else 0
            # One that was seen only once counts if that was at an epoch's end.
            apart = apart or epoch * (epoch > 0 and abs(min(seen) - epoch) <= 1)
            pausing_s += fmean(seen.values()) / apart if apart else 0
    if not epoch:
        return figures

    # Starting the workers is in the mean as often as an epoch began within the window, and in an epoch once.
    start_s, steps = feed.start_s * (feed.workers > 0 and not feed.persistent), window.last - window.first + 1
    starts = window.last // epoch - (window.first - 1) // epoch
    plain_s = max(step_s - starts * start_s / steps, 0) if starts < 2 and steps < epoch - 1 else None
    figures["epoch_s"] = epoch * pausing_s + (epoch * step_s if plain_s is None else epoch * plain_s + start_s)
    if plain_s is not None and not starts and start_s > _MATTERS * figures["epoch_s"] and not analysis.traced:
        true_ms = 1000 * (plain_s + start_s / epoch)
        analysis.warnings.append(notice("window_lacks_workers_start", start_ms=1000 * start_s, step_ms=true_ms))
    if window.first == 0 and feed.persistent and feed.start_s > _MATTERS * steps * step_s:
        figures["epoch_s"] -= feed.start_s * epoch / steps
        analysis.warnings.append(notice("window_has_workers_start", start_ms=1000 * feed.start_s))
    return figures


def _occasions(record: ProbeRecord, phase: str) -> dict[int, float]:
    """Seconds in the phase, by the number of the step that it fell in."""
    seconds: dict[int, float] = {}
    for name, start, end in record.phases:
        if name == phase and (step := next((n for n, first, last in record.steps if first <= start < last), None)):
            seconds[step] = seconds.get(step, 0) + (end - start) / 1e9
    return seconds
