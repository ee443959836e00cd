"""The memory of the host or of the GPU rises with the steps."""

from typing import NamedTuple

from profsweep.analysis.findings import pointing
from profsweep.analysis.findings.finding import Facts, Finding
from profsweep.analysis.holders import chief_holder
from profsweep.analysis.outlook import Outlook
from profsweep.capture import growth
from profsweep.trace.readers.probe import Holder
from profsweep.wording import duration, megabytes

# A growth matters if it reaches the limit, or multiplies the memory so, within the training or else within a week.
_FACTOR, _WEEK_S = 1.5, 7 * 86400
# An allocator may creep by this much before it settles.
_LEAST_SEEN_MB = 30


class _Growth(NamedTuple):
    where: str
    now_mb: float
    mb_a_step: float
    limit_mb: float | None
    steps: float
    """For which it goes on."""


def check(facts: Facts) -> Finding | None:
    outlook = facts.analysis.outlook
    if outlook is None:
        return None
    step_s = outlook.seconds / outlook.steps
    horizon = outlook.steps if outlook.is_length_known else _WEEK_S / step_s
    host = _Growth(
        "Host", outlook.memory_mb, outlook.memory_mb_a_step, outlook.memory_limit_mb, outlook.memory_growing_for
    )
    for own in (_of_gpu(facts, outlook), host):
        if own is None or not own.mb_a_step:
            continue
        holder = _holder(facts, own.mb_a_step)
        if not holder and own.mb_a_step * outlook.seen_steps < _LEAST_SEEN_MB:
            continue
        final_mb = own.now_mb + own.mb_a_step * max(min(own.steps, horizon) - outlook.seen_steps, 0)
        runs_out = own.limit_mb is not None and final_mb > own.limit_mb
        is_cache = own.steps < outlook.steps and not (holder and holder.keeps_graph)
        grown_mb = own.mb_a_step * min(own.steps, horizon)
        if runs_out or (not is_cache and final_mb > _FACTOR * (final_mb - grown_mb)):
            return worded(own.where, own.mb_a_step, holder, _outcome(own, outlook, final_mb, runs_out, step_s))
    return None


def _of_gpu(facts: Facts, outlook: Outlook) -> _Growth | None:
    """The first peak is of all that came before the window."""
    gpu = facts.probe.gpu
    steps, peaks = [step for step, _ in gpu.peaks[1:]], [peak / 2**20 for _, peak in gpu.peaks[1:]]
    line = growth.line_through(steps, peaks)
    if line is None or not line.is_clear:
        return None
    now_mb = peaks[-1] + line.slope * max(outlook.seen_steps - steps[-1], 0)
    return _Growth("GPU", now_mb, line.slope, gpu.total_bytes and gpu.total_bytes / 2**20, outlook.steps)


def _holder(facts: Facts, mb_a_step: float) -> Holder | None:
    ranks = max(sum(record.host == facts.probe.host for record in facts.analysis.records.values()), 1)
    return chief_holder(facts.probe.holders, mb_a_step * len(facts.probe.steps) / ranks)


def _outcome(own: _Growth, outlook: Outlook, final_mb: float, runs_out: bool, step_s: float) -> str:
    if own.limit_mb is None:
        return f"It will reach {megabytes(final_mb)}." if outlook.is_length_known else ""
    steps = outlook.seen_steps + max(own.limit_mb - own.now_mb, 0) / own.mb_a_step
    when = (
        f"the limit of {megabytes(own.limit_mb)} at step {float(f'{steps:.2g}'):,.0f}, after {duration(steps * step_s)}"
    )
    if runs_out:
        return f"It will hit {when}."
    if own.steps < outlook.steps or not outlook.is_length_known:
        return f"If it went on, it would hit {when}."
    return f"It will reach {megabytes(final_mb)}, and in a longer training would hit {when}."


def worded(where: str, mb_a_step: float, holder: Holder | None, outcome: str, is_weighed: bool = True) -> Finding:
    evidence = f"{where} memory grows by {megabytes(1000 * mb_a_step)} in every 1,000 steps. {outcome}".strip()
    if holder and holder.keeps_graph:
        evidence += f" `{holder.name}` keeps the autograd graph of every step."
        advice = "Keep only the value: call .detach() or .item() on what goes into it."
    elif holder:
        evidence += f" `{holder.name}` has grown by about {megabytes(holder.grown_mb)}."
        advice = "Keep less in it: a running sum in place of every value, or empty it now and then."
    elif not is_weighed:
        advice = "Look for a list that is added to in every step, and at the loader's workers, which have their own."
    else:
        evidence += " No variable of your code accounts for it."
        advice = (
            "Look at what a library keeps for you, such as a logger or a metric that is never reset, and at the "
            "loader's workers: each slowly copies the Python lists and dicts of its data set."
        )
    lines = pointing.at([holder.spot]) if holder else ""
    return Finding("growing_memory", None, evidence, advice, "Growing memory", lines=lines)
