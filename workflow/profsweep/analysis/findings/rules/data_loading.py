"""The program waits for its next batch."""

import math

from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding, remedy, sweep
from profsweep.wording import milliseconds

_OTHER_FRAMEWORKS = {"jax", "tensorflow", "keras"}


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
    return Finding(
        "data_loading",
        wait,
        f"{who} for data for {facts.worded('data_wait_pct')}: {amount}.",
        _advice(facts),
        "Waiting for data",
        remedy("persistent_workers") if _at_epoch_starts(facts) else _more_workers(facts),
        facts.host_lines("host_ms", phase="data"),
    )


def _advice(facts: Facts) -> str:
    setup = facts.analysis.setup
    loaded = set(facts.record.versions if facts.record else ())
    is_other = facts.analysis.system.get("profiler") == "xprof" or (
        "torch" not in loaded and loaded & _OTHER_FRAMEWORKS
    )
    if is_other and setup.get("workers", -1) < 0:
        return (
            "Load batches in the background: end a tf.data pipeline with prefetch and give its map "
            "num_parallel_calls=tf.data.AUTOTUNE, or give Keras's PyDataset workers. If that does not help, decode "
            "ahead of time, or use cache."
        )
    if _at_epoch_starts(facts):
        return "The wait is at the start of each epoch, when the workers are started again: set persistent_workers."
    unset = ["pin_memory"] * (facts.on_gpu and not setup.get("pinned")) + ["persistent_workers"] * (
        not setup.get("persistent")
    )
    now = f" from {setup['workers']}" if setup.get("workers", 0) > 0 else ""
    return (
        f"Load batches in the background: raise the DataLoader's num_workers{now}, with a CPU for each"
        f"{', and set ' + ' and '.join(unset) if unset else ''}. If that does not help, decode and transform "
        "ahead of time, or stage the data on node-local disk."
    )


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
