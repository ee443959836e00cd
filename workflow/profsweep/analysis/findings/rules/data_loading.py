"""The program waits for its next batch."""

import math

from profsweep.analysis.findings import pointing
from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding, remedy, sweep
from profsweep.analysis.findings.loaders import SlowLoader
from profsweep.wording import milliseconds

_TITLE = "Waiting for data"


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
    slow, lines = SlowLoader.of_training(facts), facts.host_lines("host_ms", phase="data")
    if _at_epoch_starts(facts):
        advice = "The wait is at the start of each epoch, when the workers are started again: set persistent_workers."
        lines = pointing.at([slow.loader.spot]) or lines
        return Finding("data_loading", wait, evidence, advice, _TITLE, remedy("persistent_workers"), lines)
    if slow.loader.spot.file:
        evidence, lines = f"{evidence} {slow.evidence()}", pointing.at([slow.loader.spot, *slow.slow_lines()])
    test = "" if slow.may_repeat_samples else _more_workers(facts)
    return Finding("data_loading", wait, evidence, _advice(facts, slow), _TITLE, test, lines)


def _advice(facts: Facts, slow: SlowLoader) -> str:
    setup = facts.analysis.setup
    if setup.get("workers", -1) < 0 and facts.framework != "torch":
        return facts.how("loading")
    unset = ["pin_memory"] if facts.on_gpu and not setup.get("pinned") else []
    return slow.advice(unset if setup.get("persistent") else [*unset, "persistent_workers"])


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
    if own := facts.swept("--workers"):
        axis, value = own
        if now in (-1, value):
            return f"sweep:\n  {axis}: [{_from(value)}]"
    if now < 0:
        return sweep("workers", "2, 4, 8", "--workers {{ workers }}") + '\nresources:\n  cpus: "{{ workers + 1 }}"'
    return remedy("loader_workers", _from(now))


def _from(workers: int) -> str:
    return ", ".join(map(str, (workers, 2 * workers, 4 * workers) if workers > 1 else (workers, 2, 4, 8)))
