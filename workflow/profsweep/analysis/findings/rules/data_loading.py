"""The program waits for its next batch."""

from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding, sweep
from profsweep.wording import milliseconds


def check(facts: Facts) -> Finding | None:
    wait = facts.loss("data_wait_pct")
    if not wait >= WORTH_FIXING_PCT:
        return None
    waited, whole = wait / 100 * facts.figure("window_ms"), facts.figure("window_ms")
    steps = facts.figure("steps")
    amount = f"{milliseconds(waited)} of {milliseconds(whole)}"
    if facts.analysis.system.get("window") == "steps" and steps > 1:
        amount += f", or {milliseconds(waited / steps)} a step"
    who = "The GPU idles while the program waits" if facts.on_gpu else "The program waits"
    return Finding(
        "data_loading",
        wait,
        f"{who} for data for {facts.worded('data_wait_pct')}: {amount}.",
        "Load batches in the background: raise the DataLoader's num_workers, with a CPU for each, and set "
        f"{'pin_memory and ' if facts.on_gpu else ''}persistent_workers. If that does not help, decode and transform "
        "ahead of time, or stage the data on node-local disk.",
        "Waiting for data",
        sweep("workers", "2, 4, 8", "--workers {{ workers }}") + '\nresources:\n  cpus: "{{ workers + 1 }}"',
    )
