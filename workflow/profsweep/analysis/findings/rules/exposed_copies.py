"""The GPU does nothing but copy."""

from profsweep.analysis.findings.finding import WORTH_FIXING_PCT, Facts, Finding, remedy
from profsweep.wording import number

# Pinning is one argument, and also frees the host, so a smaller gain repays it.
PAGEABLE_PCT = 2.0
_KINDS = {
    "HtoD": "host-to-device copies",
    "DtoH": "device-to-host copies",
    "DtoD": "copies within the device",
    "PtoP": "copies between devices",
    "memset": "memsets",
}
_ADVICE = {
    "HtoD": "Copy the next batch on a second stream while this one computes, send the smallest type that holds the "
    "data, and keep on the GPU whatever is used again.",
    "DtoH": "Keep results on the GPU and fetch them less often, or copy them on a second stream.",
    "PtoP": "Overlap the copies with compute on a second stream, and check with nvidia-smi topo -m that the GPUs are "
    "linked directly.",
}


def check(facts: Facts) -> Finding | None:
    exposed, copies = facts.loss("exposed_copy_pct"), facts.table("transfers")
    if copies.empty:
        return None
    pageable = facts.share(copies.loc[copies["host_memory"] == "pageable", "exposed_ms"].sum())
    if not (exposed >= WORTH_FIXING_PCT or pageable >= PAGEABLE_PCT):
        return None
    kind = str(copies.groupby("kind")["exposed_ms"].sum().idxmax())
    main = copies[copies["kind"] == kind]
    size = main["bytes"].sum()
    speed = f" at {number(size / main['total_ms'].sum() / 1e6)} GB/s" if size else ""
    evidence = (
        f"Only copies run for {facts.worded('exposed_copy_pct')}, mostly {_KINDS.get(kind, 'other copies')}{speed}."
    )
    advice, test = _ADVICE.get(kind, "Reuse buffers, and work in place instead of cloning or clearing tensors."), ""
    if kind == "PtoP":
        advice += facts.how("between_gpus")
    if pageable >= min(PAGEABLE_PCT, exposed / 2):
        evidence += f" Pageable copies, which are slower and block the host, take {min(pageable, exposed):.1f}%."
        advice = f"{facts.how('pinning')} {advice}"
        test = remedy("pin_memory")
    launched = facts.analysis.details["from_lines"]["name"] if "from_lines" in facts.analysis.details else ()
    lines = facts.gpu_lines(name for name in launched if name.startswith("Mem") and kind.lower() in name.lower())
    return Finding("exposed_copies", exposed, evidence, advice, "Copies not hidden", test, lines)
