"""The GPU idles, and neither the loader nor the host is to blame."""

from profsweep.analysis.findings.finding import Facts, Finding

# The few microseconds between queued kernels land here too, and add up to a tenth of a step of small kernels.
NOTABLE_PCT = 20.0


def check(facts: Facts) -> Finding | None:
    idle = facts.loss("idle_other_pct")
    if not idle >= NOTABLE_PCT:
        return None
    on_amd = facts.analysis.system.get("profiler") == "rocprofv3" or "AMD" in str(
        facts.analysis.metrics.get("gpu_name")
    )
    tool = "rocprofv3 --runtime-trace" if on_amd else "nsys"
    return Finding(
        "unexplained_idle",
        idle,
        f"Nothing is traced on the GPU for {facts.worded('idle_other_pct')}, and no late launch explains it.",
        "The GPU may run work that this trace lacks, such as a CUDA graph's or another process's, or wait for an event "
        f"of another stream. Capture with {tool} on a GPU of your own, and look at the gaps in the timeline.",
        "Unexplained idle time",
        "" if on_amd else "profilers: [nsys]\nnsys:\n  cuda_graph_trace: node",
        facts.host_lines("gpu_idle_ms"),
    )
