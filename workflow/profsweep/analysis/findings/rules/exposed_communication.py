"""Collectives run while nothing computes."""

from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding, largest, sweep

# From here on most of the communication is waiting, which no faster network would shorten.
MOSTLY_WAITING_PCT = 50.0


def check(facts: Facts) -> Finding | None:
    collectives = facts.rows("collectives", where="gpu" if facts.on_gpu else "host")
    exposed, share = facts.loss("exposed_comm_pct"), facts.worded("exposed_comm_pct")
    if not facts.on_gpu and not collectives.empty:
        exposed = facts.share(collectives["exposed_ms"].sum())
        share = f"{exposed:.1f}% {facts.of_the_time}"
    if not exposed >= WORTH_FIXING_PCT:
        return None
    evidence = f"Communication runs with no compute beside it for {share}."
    if (hidden := facts.figure("comm_overlap_pct")) >= 0:
        evidence += f" {hidden:.0f}% of it is hidden under compute."
    if not collectives.empty:
        evidence += f" The largest part is {largest(collectives, 'name')}."
    advice = facts.how("communicating")
    if facts.on_gpu:
        advice += " NCCL_DEBUG=INFO shows whether the fast interconnect is used."
    if (waiting := facts.figure("comm_wait_pct")) >= MOSTLY_WAITING_PCT:
        advice = f"Balance the ranks first: {waiting:.0f}% of collective time only waits for the last one. {advice}"
    kernels = facts.rows("kernels", family="communication")
    return Finding(
        "exposed_communication",
        exposed,
        evidence,
        advice,
        "Communication not hidden",
        sweep("accumulate", "1, 2, 4", "--accumulate {{ accumulate }}"),
        facts.gpu_lines(kernels.get("name", ())) or facts.host_lines("host_ms", phase="wait"),
        kernel_ids=facts.kernel_ids(kernels),
    )
