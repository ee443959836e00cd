"""The program waits for its next batch."""

import math
from collections import Counter

from profsweep.analysis.findings import pointing
from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding, remedy, sweep
from profsweep.trace.readers.probe import LoaderFacts, Spot
from profsweep.wording import count, milliseconds

# A line in a data set is named from this share of the loader's time.
_NOTABLE_LINE = 0.15
# From this share of its time on, a loader is said to compute, or to wait for storage.
_MOSTLY = 0.6


def check(facts: Facts) -> Finding | None:
    wait = facts.loss("data_wait_pct")
    if not wait >= WORTH_FIXING_PCT:
        return None
    ranks = facts.by_rank("data_wait_pct")
    whole, steps = ranks["window_ms"].iloc[0], facts.figure("steps")
    waited = wait / 100 * whole
    amount = f"{milliseconds(waited)} of {milliseconds(whole)}"
    if facts.analysis.system.get("window") == "steps" and steps > 1:
        amount += f", or {milliseconds(waited / steps)} a step"
    amount += f", on rank {ranks.index[0]}" * (len(ranks) > 1)
    who = "The GPU idles while the program waits" if facts.on_gpu else "The program waits"
    evidence = f"{who} for data for {facts.worded('data_wait_pct')}: {amount}."
    loader, lines = facts.probe.loader, facts.host_lines("host_ms", phase="data")
    if loader and loader.spot.file:
        slow_lines = {} if _at_epoch_starts(facts) else _slow_lines(facts, loader)
        evidence += _of_loaders_work(facts, loader, slow_lines)
        lines = pointing.at([loader.spot, *slow_lines])
    test = remedy("persistent_workers") if _at_epoch_starts(facts) else _more_workers(facts)
    return Finding("data_loading", wait, evidence, _advice(facts), "Waiting for data", test, lines)


def _slow_lines(facts: Facts, loader: LoaderFacts) -> dict[Spot, float]:
    """With each one's share of the loader's time, the largest first."""
    seconds = Counter(dict(loader.lines if loader.workers else facts.probe.loading_lines))
    whole = sum(seconds.values())
    return {spot: time / whole for spot, time in seconds.most_common() if spot.file and time >= _NOTABLE_LINE * whole}


def _computing(facts: Facts, loader: LoaderFacts | None) -> float:
    """The share of the loader's time in which it had a core, or waited for one. NaN if that is unknown."""
    if loader is None or not loader.fetching_s:
        return math.nan
    waiting = facts.figure("cpu_wait_pct") / 100
    return min(loader.computing_s / loader.fetching_s / max(1 - (waiting if waiting > 0 else 0), 0.05), 1)


def _of_loaders_work(facts: Facts, loader: LoaderFacts, slow_lines: dict[Spot, float]) -> str:
    text, computing = f" The loader has {pointing.workers(loader)}", _computing(facts, loader)
    if computing >= _MOSTLY:
        text += ", and mostly computes"
    elif 1 - computing >= _MOSTLY:
        text += f", and for {1 - computing:.0%} of its time waits, as for storage"
    for spot, share in list(slow_lines.items())[:1]:
        text += f". {share:.0%} of its time is at {pointing.place(spot)}"
    return f"{text}."


def _advice(facts: Facts) -> str:
    setup, loader = facts.analysis.setup, facts.probe.loader
    workers, computing = setup.get("workers", -1), _computing(facts, loader)
    if workers < 0 and facts.framework != "torch":
        return facts.how("loading")
    if _at_epoch_starts(facts):
        return "The wait is at the start of each epoch, when the workers are started again: set persistent_workers."
    if loader and loader.is_of_tensors and computing >= _MOSTLY:
        return (
            "The data is in tensors already, and the loader takes it out row by row. Take whole batches: give it "
            "sampler=BatchSampler(RandomSampler(data), size, drop_last=False) and batch_size=None."
        )
    if computing >= _MOSTLY and workers >= (cores := setup.get("cores", math.inf)):
        return (
            f"More workers would not help on {count(cores, 'core')}. Ask for more CPUs, or decode and transform ahead "
            "of time."
        )
    unset = ["pin_memory"] if facts.on_gpu and not setup.get("pinned") else []
    unset += [] if setup.get("persistent") else ["persistent_workers"]
    advice = f"Load batches in the background: raise {pointing.workers_setting(loader)}"
    advice += f" from {workers}" if workers > 0 else ""
    advice += "" if 1 - computing >= _MOSTLY else ", with a CPU for each"
    advice += f", and set {' and '.join(unset)}" if unset else ""
    if computing >= _MOSTLY:
        return f"{advice}. If that is not enough, decode and transform ahead of time."
    if 1 - computing >= _MOSTLY:
        return f"{advice}. If that is not enough, stage the data on node-local disk."
    return f"{advice}. If that is not enough, decode and transform ahead of time, or stage the data on node-local disk."


def _at_epoch_starts(facts: Facts) -> bool:
    setup, steps = facts.analysis.setup, facts.rows("steps", selected=True)
    if setup.get("workers", 0) < 1 or setup["persistent"] or not setup["epoch_steps"] or steps.empty:
        return False
    starts = math.ceil(len(steps) / setup["epoch_steps"])
    waits = steps["data_wait_ms"].nlargest(starts)
    return bool(
        waits.sum() > 0.75 * steps["data_wait_ms"].sum()
        and len(steps) >= 4 * starts
        and waits.max() > 500 * setup["start_s"]
    )


def _more_workers(facts: Facts) -> str:
    """Only a DataLoader's can be set from outside. `workers` is -1 where the probe saw none."""
    now = facts.analysis.setup.get("workers", 0)
    if now < 0:
        return sweep("workers", "2, 4, 8", "--workers {{ workers }}") + '\nresources:\n  cpus: "{{ workers + 1 }}"'
    return remedy("loader_workers", ", ".join(map(str, (now, 2 * now, 4 * now) if now > 1 else (now, 2, 4, 8))))
