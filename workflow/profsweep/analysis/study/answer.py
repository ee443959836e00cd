"""The study's answer in words: the best setting, by how much, how sure, and what to beware of."""

from collections.abc import Iterator
from dataclasses import dataclass

from profsweep.analysis.study.change import BETWEEN_JOBS, CONFIDENCE, Change
from profsweep.analysis.study.model import Point, Study
from profsweep.analysis.study.ranking import Ranking, deciding
from profsweep.analysis.study.scaling import ENOUGH_PCT, largest_efficient, scaling
from profsweep.analysis.study.whole import later_epochs_change_winner
from profsweep.results.notices import Notice, notice
from profsweep.wording import duration, listed, milliseconds, number

# Nsight Compute replays each kernel, so its runs have no steps by design.
_UNTIMED = ("ncu",)
# Recomputing activations adds a third to the arithmetic of the same work.
_MORE_WORK = 1.4
_NO_STEPS = "No run has steps, so nothing is ranked."


@dataclass(frozen=True)
class Answer:
    ranking: Ranking
    headline: str
    certainty: str
    rival: Point | None
    """What the winner is held against: the sweep's first point, or the runner-up where the first point wins."""


def answers(study: Study, every: list[Ranking]) -> list[Answer]:
    return [_answer(study, ranking) for ranking in deciding(every)]


def without_answer(study: Study) -> str:
    """What stands in the place of an answer where nothing is ranked."""
    good = [run for run in study.runs if run.good]
    if not good:
        return "No run has a result."
    if all(run.record.profiler in _UNTIMED for run in good):
        return "These runs measure kernels, and do not time steps."
    timed = [run for run in good if len(run.steps)]
    if len(timed) > 1:
        return "There is no winner: no two of these traces show the same work under the same profiler."
    return f"Only {timed[0].record.run} has steps, so there is no winner." if timed else _NO_STEPS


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
    if lengths := [float(run.steps.sum()) for run in runs]:
        shortest, longest = min(lengths), max(lengths)
        if milliseconds(shortest) == milliseconds(longest):
            notes.append(notice("time_covered", covered_ms=shortest))
        else:
            notes.append(notice("times_covered", shortest_ms=shortest, longest_ms=longest))
    return notes


def _left_out(study: Study, every: list[Ranking]) -> Iterator[Notice]:
    """Each setting that the answer does not speak of, with the reason."""
    ranked = {point.setting for ranking in deciding(every) for point in ranking.points}
    failed, unfinished, without_steps, unlike = [], [], [], []
    for setting, runs in study.settings.items() if ranked else ():
        runs = [run for run in runs if run.failed or run.record.profiler not in _UNTIMED]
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


def _answer(study: Study, ranking: Ranking) -> Answer:
    best, *others = ranking.order
    name, speed = (
        best.name(study.free),
        f"{milliseconds(best.mean('step_ms_mean') or ranking.cost(best))} a step on average",
    )
    if ranking.by_throughput:
        speed = f"{number(1000 / ranking.cost(best))} samples/s at {speed}"
    if not others:
        subject = best.name(study.axes)
        subject = "The program" if subject == "default" else subject
        return Answer(ranking, f"{subject} runs at {speed}.", f"{_precision(best)} {_whole_job(best)}".strip(), None)

    if ranking.is_over_sizes or len({point.runs[0].workers for point in ranking.tied}) > 1:
        return _of_sizes(study, ranking)

    rival = others[0] if best is ranking.points[0] else ranking.points[0]
    # Against any but the next best, the lead is the largest of several, and so likelier to be luck (Bonferroni).
    confidence = ranking.confidence if rival is others[0] else 1 - (1 - CONFIDENCE) / len(others)
    lead, scope = ranking.change(rival, best, confidence), f" for {ranking.scope}" * bool(ranking.scope)
    opening = f"For {ranking.scope}, the fastest is {name}" if ranking.scope else f"{name} is fastest"
    if lead.over and len(ranking.tied) > 1:
        tied = listed((point.name(study.free) for point in ranking.tied), "; ")
        opening = f"No clear winner{scope}: a tie of {tied}. {name} leads"
    headline = f"{opening}: {speed}, {_gain(ranking, lead)} {rival.name(study.free)}."
    certainty = _certainty(ranking, lead, confidence, any(rival is point for point in ranking.tied))
    if rival is not others[0] and len(ranking.tied) == 1:
        margin = _lead(ranking, ranking.change(others[0], best).pct)
        certainty += f" It leads the next best, {others[0].name(study.free)}, by {margin:.1f}%, beyond noise too."
    return Answer(ranking, headline, f"{certainty} {_whole_job(best)}".strip(), rival)


def _of_sizes(study: Study, ranking: Ranking) -> Answer:
    """A larger job that is no faster has not tied with a smaller one: it wastes what it adds."""
    opening = f"For {ranking.scope}, the" if ranking.scope else "The"
    if not ranking.by_throughput:
        steps = (f"{milliseconds(ranking.cost(point))} with {point.name(study.free)}" for point in ranking.points)
        headline = f"{opening} jobs differ in size. A step takes {listed(steps, '; ', most=6)}."
        return Answer(ranking, headline, "Without the samples in a step, that does not say how they scale.", None)
    chosen = largest_efficient(study, ranking) if ranking.is_over_sizes else None
    if chosen is None:
        best = min(ranking.tied, key=lambda point: point.runs[0].workers or 0)
        headline = f"{opening} smallest job of those that are fastest is {best.name(study.free)}: "
        certainty = "No larger job has more throughput beyond noise."
        return Answer(ranking, f"{headline}{number(1000 / ranking.cost(best))} samples/s.", certainty, None)
    headline = (
        f"{opening} largest size with {ENOUGH_PCT}% efficiency is {chosen.point.name(study.free)}: "
        f"{number(1000 / ranking.cost(chosen.point))} samples/s."
    )
    smallest, *larger = scaling(study, ranking)
    each = (f"{one.efficiency_pct:.0f}% with {one.point.name(study.free)}" for one in larger)
    certainty = f"Against {smallest.point.name(study.free)}, the efficiency is {listed(each, '; ', most=6)}."
    return Answer(ranking, headline, certainty, None)


def _precision(point: Point) -> str:
    error = point.mean("mean_error_pct")
    return "" if error is None else f"The mean step is known to ± {max(error, 0.1):.1f}% (95% interval)."


def _whole_job(point: Point) -> str:
    """An unprofiled run's epoch is in the answer for the whole training."""
    start, epoch, hours = (point.mean(name) for name in ("startup_s", "epoch_s", "epoch_gpu_hours"))
    sentences = [f"The first step comes after {number(start)} s."] if start else []
    bound = "at least " if any(point.values("at_least")) else ""
    if epoch and point.record.profiler != "none":
        sentences.append(f"At this pace an epoch takes {bound}{duration(epoch)}.")
    if hours:
        sentences.append(f"An epoch costs {bound}{number(hours)} GPU-hours.")
    return " ".join(sentences)


def _lead(ranking: Ranking, cost_pct: float) -> float:
    """A change in cost as the gain in throughput, or as the fall in step time."""
    return 100 * (100 / (100 + cost_pct) - 1) if ranking.by_throughput else 0 - cost_pct


def _gain(ranking: Ranking, lead: Change) -> str:
    gain = _lead(ranking, lead.pct)
    if not ranking.by_throughput:
        return f"{gain:.1f}% shorter than"
    return f"{1 + gain / 100:.1f} times as many as" if gain >= 100 else f"{gain:.1f}% more than"


def _certainty(ranking: Ranking, lead: Change, confidence: float, tied: bool) -> str:
    if lead.low_pct is None or lead.high_pct is None:
        return "There are too few steps to tell that from noise."
    low, high = _lead(ranking, lead.high_pct), _lead(ranking, lead.low_pct)
    times = ranking.by_throughput and _lead(ranking, lead.pct) >= 100
    span = f"{1 + low / 100:.2f} to {1 + high / 100:.2f} times" if times else f"{low:.1f}% to {high:.1f}%"
    verdict = "That is beyond noise" if lead.beyond_noise and not tied else "That is within noise"
    return f"{verdict} ({confidence:.0%} interval {span}, over {lead.over})."
