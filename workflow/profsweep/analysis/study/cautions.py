"""What limits a study's answer."""

from collections.abc import Iterator

from profsweep.analysis.study.change import BETWEEN_JOBS
from profsweep.analysis.study.model import UNTIMED, Point, Study
from profsweep.analysis.study.ranking import Ranking, deciding
from profsweep.analysis.study.whole import later_epochs_change_winner
from profsweep.results.notices import Notice, notice
from profsweep.wording import duration

# Recomputing activations adds a third to the arithmetic of the same work.
_MORE_WORK = 1.4


def cautions(study: Study, every: list[Ranking]) -> list[Notice]:
    """What limits the answer, the gravest first."""
    contests = [ranking for ranking in deciding(every) if len(ranking.points) > 1]
    ranked = [point for ranking in contests for point in ranking.points]
    notes = [text for texts in profiling_changes_winner(study, every).values() for text in texts]
    notes += later_epochs_change_winner(study, every)
    notes += _unequal_work(study, contests)
    for points in [ranking.points for ranking in contests] if study.several_traces else [study.points]:
        if len(gpus := dict.fromkeys(r.gpu_name for point in points for r in point.runs if r.good and r.gpu_name)) > 1:
            notes.append(notice("mixed_gpus", gpus=list(gpus)))
    if warming := [run.record.run for run in study.runs if any(row["id"] == "warm_up" for row in run.findings)]:
        notes.append(notice("runs_in_warm_up", runs=warming))
    notes += _of_windows(every)
    notes += _left_out(study, every)
    if any(not ranking.by_throughput for ranking in contests) and not study.several_traces:
        notes.append(notice("samples_unknown"))
    if any(len(point.timed) == 1 for point in ranked):
        which = "Each" if all(len(point.timed) == 1 for point in ranked) else "At least one"
        if study.record.from_traces:
            notes.append(notice("traced_once", which=which, noise_pct=100 * BETWEEN_JOBS))
        else:
            notes.append(notice("ran_once", which=which, noise_pct=100 * BETWEEN_JOBS))
    if profiled := dict.fromkeys(ranking.profiler for ranking in contests if ranking.profiler != "none"):
        notes.append(notice("ranked_under_profiler", profilers=list(profiled)))
    return notes + of_sandbox(study)


def of_sandbox(study: Study) -> list[Notice]:
    """Each of the run that has the most to tell."""
    notes = []
    if changing := [run for run in study.runs if run.metrics.get("diverted_files")]:
        run = max(changing, key=lambda run: run.metrics["diverted_files"])
        notes.append(notice("files_diverted", files=run.metrics["diverted_files"], run=run.record.run))
    if saving := [run.metrics for run in study.runs if run.metrics.get("checkpoint_file_system")]:
        metrics = max(saving, key=lambda metrics: metrics["checkpoint_s"])
        seconds, file_system = metrics["checkpoint_s"], metrics["checkpoint_file_system"]
        notes.append(notice("checkpoint_file_system", checkpoint_ms=1000 * seconds, file_system=file_system))
    return notes


def profiling_changes_winner(study: Study, every: list[Ranking]) -> dict[str, list[Notice]]:
    """Warnings by run name, for the first run of each point that wins only when it is profiled."""
    warnings: dict[str, list[Notice]] = {}
    plain = {ranking.scope: ranking for ranking in every if ranking.profiler == "none"}
    for ranking in every:
        if ranking.profiler == "none" or (truth := plain.get(ranking.scope)) is None:
            continue
        both = {point.setting for point in ranking.points} & {point.setting for point in truth.points}
        if len(both) < 2:
            continue
        seen, real = (next(point for point in one.order if point.setting in both) for one in (ranking, truth))
        unprofiled = next(point for point in truth.points if point.setting == seen.setting)
        profiled = next(point for point in ranking.points if point.setting == real.setting)
        # Where either pair is a tie, their order is chance.
        if seen.setting == real.setting or not (truth.beats(real, unprofiled) and ranking.beats(seen, profiled)):
            continue
        seen_name, real_name, profiler = seen.name(study.free), real.name(study.free), ranking.profiler
        if ranking.scope:
            upset = notice(
                "profiling_changes_winner_within",
                scope=ranking.scope,
                profiled=seen_name,
                profiler=profiler,
                unprofiled=real_name,
            )
        else:
            upset = notice("profiling_changes_winner", profiled=seen_name, profiler=profiler, unprofiled=real_name)
        warnings.setdefault(seen.timed[0].record.run, []).append(upset)
    return warnings


def _of_windows(every: list[Ranking]) -> list[Notice]:
    runs = [run for ranking in deciding(every) for point in ranking.points for run in point.timed]
    notes = []
    if unsettled := [run.record.run for run in runs if run.metrics.get("steady") is False]:
        notes.append(notice("runs_not_settled", runs=unsettled))
    chosen = [run for run in runs if run.system.get("window_chosen")]
    if chosen and (fixed := [run.record.run for run in runs if not run.system.get("window_chosen")]):
        notes.append(notice("mixed_windows", runs=fixed))
    if lengths := [float(run.steps.sum()) / 1000 for run in runs]:
        shortest, longest = min(lengths), max(lengths)
        if duration(shortest) == duration(longest):
            notes.append(notice("time_covered", covered_s=shortest))
        else:
            notes.append(notice("times_covered", shortest_s=shortest, longest_s=longest))
    return notes


def _left_out(study: Study, every: list[Ranking]) -> Iterator[Notice]:
    """Each setting that the answer does not speak of, with the reason."""
    ranked = {point.setting for ranking in deciding(every) for point in ranking.points}
    failed, unfinished, without_steps, unlike = [], [], [], []
    for setting, runs in study.settings.items() if ranked else ():
        runs = [run for run in runs if run.failed or run.record.profiler not in UNTIMED]
        if setting in ranked or not runs:
            continue
        name = Point(runs).name(study.axes)
        if all(run.failed for run in runs):
            failed.append(name)
        elif not any(run.good for run in runs):
            unfinished.append(name)
        elif not any(len(run.steps) for run in runs):
            without_steps.append(name)
        else:
            unlike.append(name)
    if failed:
        yield notice("settings_failed", settings=failed)
    if unfinished:
        yield notice("settings_unfinished", settings=unfinished)
    if without_steps:
        yield notice("settings_without_steps", settings=without_steps)
    if unlike and study.several_traces:
        yield notice("settings_of_other_work", settings=unlike)
    elif unlike:
        yield notice("settings_under_other_profiler", settings=unlike)


def _unequal_work(study: Study, contests: list[Ranking]) -> Iterator[Notice]:
    for ranking in contests:
        arithmetic = {
            gflop * ((point.mean("ranks") or 1) / (point.samples or 1) if ranking.by_throughput else 1): point
            for point in ranking.points
            if (gflop := point.mean("gflop_per_step"))
        }
        if arithmetic and (ratio := max(arithmetic) / min(arithmetic)) > _MORE_WORK:
            most, least = (arithmetic[pick(arithmetic)].name(study.axes) for pick in (max, min))
            unit = "sample" if ranking.by_throughput else "step"
            yield notice("unequal_work", most=most, least=least, ratio=ratio, unit=unit)
            return
