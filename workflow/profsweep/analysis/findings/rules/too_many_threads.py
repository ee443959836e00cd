"""The program computes with more threads than it has cores."""

import math

from profsweep.analysis.findings import pointing
from profsweep.analysis.findings.finding import Facts, Finding, remedy
from profsweep.analysis.findings.trials import NOTABLE_PCT, trial
from profsweep.wording import count

_ID = "too_many_threads"
# Without a trial, threads that only sleep beside a GPU must not count. Those that compete wait for a core so much.
WAITING_PCT = 20.0


def check(facts: Facts) -> Finding | None:
    trials = [(one, trial(facts, one.side)) for one in facts.probe.suspects if one.finding == _ID]
    if not trials:
        return None
    own, tried = max(trials, key=lambda pair: pair[1].saving_pct if pair[1] else -math.inf)
    waiting = facts.figure("cpu_wait_pct") - facts.figure("neighbours_pct")
    if tried.saving_pct < NOTABLE_PCT if tried else not waiting >= WAITING_PCT:
        return None
    each = f" in each of {own.ranks} ranks" if own.ranks > 1 else ""
    evidence = f"PyTorch computes with {own.threads} threads{each}, on {count(facts.probe.facts['cores'], 'core')}."
    if tried:
        evidence += f" With {count(own.fewer, 'thread')}, {tried}."
    else:
        evidence += f" They wait for a core for {waiting:.0f}% of the time."
    if own.origin or not own.spot.file:
        advice = f"Set {pointing.setting(own.origin, 'OMP_NUM_THREADS')} to {own.fewer}."
    else:
        advice = (
            f"Set the threads to {own.fewer}. os.cpu_count() gives the node's cores, and "
            "len(os.sched_getaffinity(0)) those of the job."
        )
    return Finding(
        _ID,
        tried.saving_pct if tried else None,
        evidence,
        advice,
        "Too many threads",
        remedy("threads", f"{own.fewer}, {own.threads}"),
        pointing.at([own.spot]),
    )
