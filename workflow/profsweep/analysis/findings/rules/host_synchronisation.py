"""The host stops to wait for the GPU, which then has nothing queued."""

from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding, sweep
from profsweep.wording import count, shortened


def check(facts: Facts) -> Finding | None:
    idle, syncs = facts.loss("idle_sync_pct"), facts.table("syncs")
    if not idle >= WORTH_FIXING_PCT:
        return None
    evidence = f"The host stops for the GPU, which then has nothing queued for {facts.worded('idle_sync_pct')}."
    op = ""
    if not syncs.empty:
        worst = syncs.sort_values("idle_ms", ascending=False).iloc[0]
        op = worst["op"] if isinstance(worst["op"], str) and not worst["op"].startswith("(") else ""
        caller = f" in {shortened(op)}" if op else ""
        evidence += f" The costliest is {worst['name']}{caller}, with {count(int(worst['calls']), 'call')}."
    return Finding(
        "host_synchronisation",
        idle,
        evidence,
        f"Keep {facts.how('synchronising')} and tests of a tensor's value out of the step. "
        "Add up losses on the GPU, and read them every few dozen steps.",
        "The host waits for the GPU",
        sweep("log_every", "1, 50", "--log-every {{ log_every }}"),
        facts.host_lines("gpu_wait_ms"),
        op,
    )
