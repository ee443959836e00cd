"""From the window to the real run: whether it stands for it, how well its mean is known, and what the start costs."""

import math
from collections.abc import Mapping
from statistics import fmean
from typing import Any

import pandas as pd

from profsweep.analysis.job import looking_out, seen, whole_training
from profsweep.analysis.job.hosts import Contention, Hosts, slowdown_by
from profsweep.analysis.job.pace import Pace, probes_cost_s
from profsweep.analysis.job.projection import Asked, Projection
from profsweep.analysis.job.seen import Seen
from profsweep.analysis.result import Analysis
from profsweep.analysis.run import plain
from profsweep.analysis.steps.markers import PAUSES
from profsweep.capture import mean_error, steady
from profsweep.results import columns
from profsweep.results.notices import from_json, notice
from profsweep.trace.readers.probe import ProbeRecord, StoredCourse, Window, within

# A share of the time that is worth a warning if the window may have missed it.
_MATTERS = 0.05
# A mean that is known less well than this is not steady. The few steps of a tracer, or of a window that the user chose,
# give a wide interval by their number alone.
_STEADY_PCT, _ROUGHLY_STEADY_PCT = 25, 100


def add(
    analysis: Analysis,
    records: Mapping[int, ProbeRecord],
    window: Window | None,
    course: StoredCourse | None,
    hosts: Hosts,
    asked: Asked,
) -> None:
    """`records` are whole, with the steps outside the window."""
    metrics, steps = analysis.metrics, analysis.tables.get("steps")
    times = [] if steps is None else [time for time in steps["step_ms"][steps["selected"]] if time > 0]
    metrics |= dict.fromkeys(name for name, column in columns.of("job_figures").items() if column.always)
    analysis.tables["total"] = pd.DataFrame(columns=list(columns.of("total")))
    error_pct = mean_error.spread(times, window.period if window else 0).pct if len(times) > 2 else None
    figures: dict[str, Any] = {"mean_error_pct": error_pct, "job_host_memory_mb": hosts.peak_mb()}
    grows = False
    if times and window and 0 in records and metrics["step_ms_mean"]:
        step_s, contention = float(metrics["step_ms_mean"]) / 1000, _contention(records, window, hosts)
        figures |= {"startup_s": window.startup_s, "warmup_s": window.before_s - window.first * step_s}
        if contention:
            figures |= {"cpu_wait_pct": 100 * contention.waiting, "neighbours_pct": 100 * contention.by_neighbours}
            figures["cpu_throttled_pct"] = None if contention.throttled is None else 100 * contention.throttled
        for phase in PAUSES:
            if seconds := seen.most_pauses(records, phase).values():
                metrics[f"{phase}_s"] = plain(fmean(seconds))
        own = seen.gather(analysis, records, window, course, hosts)
        projection = Projection(own, asked, contention, on_gpu=any(record.gpu.name for record in records.values()))
        whole_training.add(analysis, projection, own, asked)
        _warn_of_workers_start(analysis, own, step_s)
        if not analysis.traced:
            analysis.outlook = looking_out.outlook(projection, own, asked, records[0].loop_progress)
            figures["steps_pct"] = analysis.outlook.pct("steps")
        if projection.memory:
            figures["job_host_memory_mb"] = projection.memory.peak_mb
        grows = projection.pace.line is not None
        if error_pct is not None:
            error_pct = max(error_pct, _error_by_later_steps_pct(own, projection.pace))
            # What else ran on its cores: other jobs, and the probe.
            upsets = [slowdown_by(contention.by_neighbours), probes_cost_s(step_s) / step_s] if contention else []
            figures["mean_error_pct"] = math.hypot(error_pct, *(100 * share for share in upsets))
    metrics |= {name: plain(value) for name, value in figures.items()}
    metrics["steady"] = _is_steady(analysis, times, window, error_pct or 0, grows) if times else None


def measured_samples(records: Mapping[int, ProbeRecord]) -> float | None:
    """In one step of the whole job."""
    world = max((record.world or 1 for record in records.values()), default=0)
    total = sum(record.feed.samples_per_step for record in records.values())
    return float(f"{total:.4g}") if total and len(records) >= world else None


def _contention(records: Mapping[int, ProbeRecord], window: Window, hosts: Hosts) -> Contention | None:
    first = within({0: records[0]}, window)[0]
    return hosts.contention((first.start_unix, first.end_unix)) if first.start_unix and first.end_unix else None


def _error_by_later_steps_pct(own: Seen, pace: Pace) -> float:
    """What came after the window counts too, if the window's interval would not hold it."""
    window = own.epochs.of_window()
    if pace.cold or len(pace.sample) <= len(window) or not window:
        return 0
    mean_s = fmean(steady.times_of(window))
    return 100 * (abs(pace.step.usual - mean_s) + pace.step.error) / mean_s


def _is_steady(
    analysis: Analysis, times: list[float], window: Window | None, error_pct: float, grows: bool
) -> bool | None:
    doubt, is_chosen = (window.doubt, window.chosen) if window else (None, False)
    if not (doubt or is_chosen):
        if len(times) < steady.FEWEST:
            return None
        doubt = steady.doubt_about_times(times)
    if doubt and window and not grows:  # growth has a warning of its own
        (reason,) = from_json([doubt])
        about = {"doubt": reason.id, "reason": reason}
        analysis.warnings.append(notice("never_settled", **about) if is_chosen else notice("window_too_early", **about))
    is_uncertain = error_pct > (_STEADY_PCT if is_chosen and not analysis.traced else _ROUGHLY_STEADY_PCT)
    if is_uncertain and window and not doubt:
        analysis.warnings.append(notice("mean_uncertain", error_pct=error_pct))
    return not (doubt or grows or is_uncertain)


def _warn_of_workers_start(analysis: Analysis, own: Seen, step_s: float) -> None:
    feed, window, epoch = own.feed, own.window, own.epochs.length
    if not analysis.metrics["epoch_s"]:
        return
    steps = window.last - window.first + 1
    has_a_start = window.last // epoch > (window.first - 1) // epoch
    start_s = feed.restart_s
    if not has_a_start and start_s > _MATTERS * float(analysis.metrics["epoch_s"] or 0) and not analysis.traced:
        true_ms = 1000 * (step_s + start_s / epoch)
        analysis.warnings.append(notice("window_lacks_workers_start", start_ms=1000 * start_s, step_ms=true_ms))
    if window.first == 0 and feed.persistent and feed.start_s > _MATTERS * steps * step_s:
        analysis.warnings.append(notice("window_has_workers_start", start_ms=1000 * feed.start_s))
