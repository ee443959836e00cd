"""Products, convolutions and attention run far below what the GPU could do for their shapes."""

from profsweep.analysis.findings.finding import MOST_LINES, Facts, Finding

# Well-shaped kernels reach about this share of a data sheet's rates.
WITHIN_REACH_PCT = 60.0
# Every model has some small shapes, which nothing would help.
NOTABLE_PCT = 15.0


def check(facts: Facts) -> Finding | None:
    shapes = facts.table("roofline")
    if shapes.empty:
        return None
    shapes = shapes.assign(lost_ms=shapes["gpu_ms"] * (1 - shapes["roof_pct"] / WITHIN_REACH_PCT)).query("lost_ms > 0")
    lost_ms = float(shapes["lost_ms"].sum())
    saving = facts.compute_share(lost_ms) if facts.on_gpu else facts.share(lost_ms)
    if not saving >= NOTABLE_PCT:
        return None
    worst = shapes.nlargest(MOST_LINES, "lost_ms")
    parts = [
        f"{row['op']} on {row['shapes'].replace(', []', '')} in {row['precision']}, at {row['roof_pct']:.0f}% "
        f"of its {row['bound']} limit"
        for row in worst.to_dict("records")
    ]
    return Finding(
        "slow_shapes",
        saving,
        f"At {WITHIN_REACH_PCT:.0f}% of the GPU's limits, the matrix work would save {saving:.1f}% "
        f"{facts.of_the_time}. The most is lost by {'; '.join(parts)}.",
        "Give each call more work, with a larger batch or by joining small layers. Keep sizes to multiples of 64, "
        "and convolutions in channels_last.",
        "Shapes far from the GPU's limit",
        lines=facts.gpu_lines(worst["shapes"], "shapes"),
        operators="; ".join(worst["op"].unique()),
    )
