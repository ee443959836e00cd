"""The GPU looks busy, but with kernels that only move data."""

from profsweep.analysis.findings.finding import Facts, Finding, remedy
from profsweep.wording import shortened

# Every model casts, gathers and concatenates a little.
NOTABLE_PCT = 10.0


def check(facts: Facts) -> Finding | None:
    kernels = facts.rows("kernels", family="data_movement")
    share = 0.0 if kernels.empty else facts.compute_share(kernels["total_ms"].sum())
    if not share >= NOTABLE_PCT:
        return None
    callers = facts.rows("op_kernels", family="data_movement")
    callers = callers if callers.empty else callers[~callers["op"].str.startswith("(")]
    source = (
        "" if callers.empty else f" Most come from {shortened(str(callers.groupby('op')['total_ms'].sum().idxmax()))}."
    )
    can_compile = facts.framework == "torch" and not facts.analysis.setup.get("compiled")
    return Finding(
        "data_movement",
        share,
        f"Kernels that only copy, cast or rearrange tensors take {share:.1f}% {facts.of_the_time}, "
        f"and count towards GPU utilisation.{source}",
        facts.how("moving_data") + (" torch.compile fuses many away." if can_compile else ""),
        "Busy moving data",
        remedy("compile") if can_compile else "",
        facts.gpu_lines(kernels["name"]),
        kernel_ids=facts.kernel_ids(kernels),
    )
