"""The ranks wait for one of them."""

from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding
from profsweep.wording import milliseconds

# Where ranks take turns at being last, all wait about as long. One is to blame only if it waits much less.
WAITS_LESS = 0.5


def check(facts: Facts) -> Finding | None:
    ranks = facts.table("ranks")
    if len(ranks) < 2 or not ranks["straggler"].any() or not facts.figure("window_ms") > 0:
        return None
    late, others = ranks[ranks["straggler"]].iloc[0], ranks[~ranks["straggler"]]
    # With the work spread evenly, every rank would wait as little as the straggler does.
    saving = 100 * (others["wait_ms"].mean() - late["wait_ms"]) / facts.figure("window_ms")
    if not (saving >= WORTH_FIXING_PCT and late["wait_ms"] <= WAITS_LESS * others["wait_ms"].max()):
        return None
    excess = {cause: late[cause] - others[cause].median() for cause in ("data_wait_ms", "compute_ms")}
    lost = others["wait_ms"].mean() - late["wait_ms"]
    cause, advice = (
        "",
        "Look for work that only this rank does, such as logging, for uneven shards, and for its CPU binding.",
    )
    if excess["data_wait_ms"] >= lost / 2:
        cause = f" It waits {milliseconds(excess['data_wait_ms'])} longer for data than they do."
        advice = "Check this rank's share of the data, its loader's CPUs and its path to the storage."
    elif excess["compute_ms"] >= lost / 2:
        cause = f" It computes {milliseconds(excess['compute_ms'])} longer than they do."
        advice = "Even out the work, by shards or sequence lengths. If it is even, check this GPU's clocks."
    host = f" on {late['host']}" if isinstance(late["host"], str) and late["host"] else ""
    return Finding(
        "rank_imbalance",
        saving,
        f"The others wait for rank {late['rank']}{host}: it waits {milliseconds(late['wait_ms'])} in collectives, "
        f"against up to {milliseconds(others['wait_ms'].max())} for them.{cause}",
        f"{advice} A straggler that stays with one node across repeats points to that node.",
        "One rank holds up the others",
        "repeats: 3",
        facts.excess_lines("rank", [late["rank"]]),
    )
