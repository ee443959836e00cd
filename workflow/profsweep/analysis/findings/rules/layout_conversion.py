"""Tensors are converted between NCHW and NHWC around each convolution."""

from profsweep.analysis.findings.finding import Facts, Finding, largest, remedy


def check(facts: Facts) -> Finding | None:
    kernels = facts.rows("kernels", family="layout_conversion")
    spent = 0.0 if kernels.empty else float(kernels["total_ms"].sum())
    if not facts.kernel_waste_matters(spent):
        return None
    return Finding(
        "layout_conversion",
        facts.compute_share(spent),
        f"Conversions between NCHW and NHWC take {facts.of_kernel_time(spent)}, in {kernels['calls'].sum():,} calls. "
        f"The largest is {largest(kernels)}.",
        f"Keep the model and its inputs in the layout that the convolutions use: {facts.how('layout')}.",
        "Layout conversions",
        remedy("channels_last"),
        facts.gpu_lines(kernels["name"]),
        kernel_ids=facts.kernel_ids(kernels),
    )
