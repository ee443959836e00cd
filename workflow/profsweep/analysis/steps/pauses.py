"""One rank's validation or checkpoint holds up the others, and is no more their training time than its own."""

from collections.abc import Iterator, Mapping

import numpy as np

from profsweep.analysis.steps.markers import PAUSES, UNFINISHED, number_of
from profsweep.trace.model import RangeKind, Ranges, Trace
from profsweep.trace.naming import STEP_PREFIXES
from profsweep.trace.readers.probe import ProbeRecord

# Ranks that pause together differ by less than this share of a step.
_ALIKE = 0.05


def share(records: Mapping[int, ProbeRecord]) -> set[int]:
    """Gives each rank a pause for the time that it waited for another's. Returns the numbers of those steps."""
    paused = {rank: dict(_by_step(record)) for rank, record in records.items()}
    steps = {rank: {number: (start, end) for number, start, end in record.steps} for rank, record in records.items()}
    shared = set()
    for number in sorted({number for own in paused.values() for number in own}):
        lengths = {rank: own[number][1] - own[number][0] for rank, own in steps.items() if number in own}
        own_ns = {rank: paused[rank].get(number, ("", 0))[1] for rank in lengths}
        longest = max(own_ns, key=own_ns.__getitem__)
        trained_ns = lengths[longest] - own_ns[longest]
        for rank, length in lengths.items():
            waited = min(own_ns[longest] - own_ns[rank], length - own_ns[rank] - trained_ns)
            if waited > _ALIKE * trained_ns:
                _add_pause(records[rank], paused[longest][number][0], *steps[rank][number], waited)
                shared.add(number)
    return shared


def leave_out(trace: Trace, numbers: set[int]) -> None:
    """A trace does not say which of its waits that was, so there the whole step is left out, unless all would be."""
    markers = [name for name, text in enumerate(trace.names) if text.startswith(STEP_PREFIXES)]
    spoilt = [name for name in markers if number_of(trace.names[name]) in numbers]
    if 0 < len(spoilt) < len(markers):
        steps = trace.ranges[np.isin(trace.ranges.name, spoilt)]
        trace.names = [*trace.names, UNFINISHED]
        at = steps.start_ns + 1
        flags = Ranges.of(
            start_ns=at, end_ns=at + 1, kind=RangeKind.USER, name=len(trace.names) - 1, thread=steps.thread
        )
        trace.ranges = Ranges.join([trace.ranges, flags])


def _by_step(record: ProbeRecord) -> Iterator[tuple[int, tuple[str, int]]]:
    starts, total = [start for _, start, _ in record.steps], dict[int, int]()
    for phase, start, end in record.phases:
        place = int(np.searchsorted(starts, start, side="right")) - 1 if phase in PAUSES else -1
        if place >= 0 and start < record.steps[place][2]:
            total[place] = total.get(place, 0) + end - start
            yield record.steps[place][0], (phase, total[place])


def _add_pause(record: ProbeRecord, phase: str, start: int, end: int, length: int) -> None:
    """In the step's longest wait for other ranks, which it then no longer counts as; failing one, at its end."""
    waits = [wait for wait in record.waits if start <= wait[0] < end]
    begin = end - length
    if waits:
        wait = max(waits, key=lambda wait: wait[1] - wait[0])
        begin = min(wait[0], begin)
        record.waits[record.waits.index(wait)] = (wait[0], max(wait[0], wait[1] - length))
    record.phases.append((phase, begin, begin + length))
