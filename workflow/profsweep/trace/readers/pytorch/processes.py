"""Parts a PyTorch trace that was merged from several processes, whose GPU events name no process."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from profsweep.trace.model import Calls, Interner, RangeKind, Trace, Work


def split_merged(trace: Trace, process_of_thread: Sequence[str]) -> list[Trace]:
    process = Interner[str]().numbers(process_of_thread)
    ranges, calls = trace.ranges, trace.calls
    if not process.any():
        return [trace]
    # A rank calls the GPU or marks steps. Python frames and helpers such as loader workers do neither.
    markers = [number for number, name in enumerate(trace.names) if name.startswith("ProfilerStep#")]
    marking = ranges.thread[np.isin(ranges.name, markers) & (ranges.kind != RangeKind.FRAME)]
    ranks = np.unique(process[np.union1d(np.flatnonzero(np.bincount(calls.thread)), marking).astype(int)])
    if len(ranks) < 2:
        return [trace]

    own_calls = [calls[process[calls.thread] == rank] for rank in ranks]
    delays = np.array([_delays(own, trace.work) for own in own_calls])
    owner = np.zeros(len(trace.work), int)
    for device in np.unique(trace.work.device):
        # Processes reuse correlation ids, so a device goes to the one whose calls explain most of its work, soonest.
        here = trace.work.device == device
        explained = np.isfinite(delays[:, here])
        soonest = np.where(explained, delays[:, here], 0).sum(axis=1)
        likeliest = np.lexsort((soonest, -explained.sum(axis=1)))[0]
        owner[here] = np.where(explained[likeliest] | ~explained.any(axis=0), likeliest, delays[:, here].argmin(axis=0))
    parts = []
    for index, rank in enumerate(ranks):
        work = trace.work[owner == index]
        parts.append(
            replace(
                trace,
                rank=None,
                work=work,
                calls=own_calls[index],
                ranges=ranges[process[ranges.thread] == rank],
                memory=trace.memory[np.isin(trace.memory.device, work.device)],
                warnings=[] if index else trace.warnings,
            )
        )
    return parts


def _delays(calls: Calls, work: Work) -> list[float]:
    """How long after the call with its id each piece of work began; infinite if no such call came before it."""
    began = dict(zip(calls.correlation.tolist(), calls.start_ns.tolist(), strict=True))
    pairs = zip(work.correlation.tolist(), work.start_ns.tolist(), strict=True)
    return [start - began[key] if began.get(key, np.inf) <= start else np.inf for key, start in pairs]
