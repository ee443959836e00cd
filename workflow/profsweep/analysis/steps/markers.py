"""Finds the host ranges that mark steps and phases."""

import difflib
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from profsweep.analysis import knowledge
from profsweep.analysis.arrays.grouping import Names
from profsweep.analysis.arrays.intervals import Spans
from profsweep.trace.model import RangeKind, Ranges
from profsweep.trace.operator_ranges import NODE

UNFINISHED = "profsweep:unfinished"
PAUSES = ("validation", "checkpoint")
_NUMBER = re.compile(r"(\d{1,18})(/\d+)?$")


@dataclass(frozen=True)
class Markers:
    ranges: Ranges
    """In order of time, none inside another."""
    kind: str
    """A label of `step_markers` in knowledge/host.yaml, or `key_node`."""
    name: str
    abandoned: Spans = field(default_factory=Spans)
    """Steps that the probe began and the program did not finish, as at the end of an epoch."""
    skips: int = 0
    """Breaks in which steps went unrecorded. Their time is in `abandoned` too."""


def unnumbered(name: str) -> str:
    return _NUMBER.sub("", name).rstrip()


def number_of(name: str) -> int | None:
    return int(found[1]) if (found := _NUMBER.search(name)) else None


def step_markers(ranges: Ranges, names: Names) -> Markers | None:
    ranges = ranges[ranges.kind != RangeKind.FRAME]
    used = names.used(ranges.name)
    for kind, pattern in knowledge.patterns("host", "step_markers").items():
        series: dict[str, list[int]] = {}
        for number in used:
            if pattern.search(names[number]):
                series.setdefault(unnumbered(names[number]), []).append(number)
        found = [Markers(_outermost(ranges[np.isin(ranges.name, ids)]), kind, name) for name, ids in series.items()]
        # These end a step without spanning it, so one alone gives no period.
        if found := [markers for markers in found if len(markers.ranges) > 1 or kind not in ("optimizer", "repeated")]:
            # Of several optimizers, the one that comes last ends the step, unless it is much rarer than another.
            most = max(len(markers.ranges) for markers in found)
            frequent = [markers for markers in found if len(markers.ranges) >= most - 1]
            best = max(frequent, key=lambda markers: (int(markers.ranges.end_ns[0]), markers.name))
            best = _with_breaks(best, names) if kind == "profiler" else best
            return _finished(best, ranges[names.where(ranges.name, UNFINISHED.__eq__)])
    return None


def _with_breaks(markers: Markers, names: Names) -> Markers:
    marks = markers.ranges
    jumps = np.diff([number_of(name) or 0 for name in names[marks.name]]) > 1
    breaks = Spans.union(marks.end_ns[:-1][jumps], np.maximum(marks.start_ns[1:], marks.end_ns[:-1])[jumps])
    return replace(markers, abandoned=breaks, skips=len(breaks.starts))


def _finished(markers: Markers, flags: Ranges) -> Markers | None:
    marks, flagged = markers.ranges, np.sort(flags.start_ns)
    void = np.searchsorted(flagged, marks.end_ns, side="right") > np.searchsorted(flagged, marks.start_ns)
    if void.all():
        return None
    until = np.r_[marks.start_ns[1:], marks.end_ns[-1]]
    abandoned = markers.abandoned | Spans.union(marks.start_ns[void], until[void])
    return replace(markers, ranges=marks[~void], abandoned=abandoned)


def key_markers(ranges: Ranges, names: Names, key: str) -> Markers | str:
    """Ranges with that name, with that name and a number, or with the only name that holds it. Else, why not."""
    used = {number: names[number] for number in names.used(ranges.name)}
    holders = sorted({unnumbered(name) for name in used.values() if key.lower() in name.lower()})
    tests: tuple[Callable[[str], bool], ...] = (
        lambda name: name == key,
        lambda name: (node := NODE.fullmatch(name)) is not None and node["name"] == key,
        lambda name: unnumbered(name).rstrip("#_:=- ") == key.rstrip("#_:=- "),
        lambda name: [unnumbered(name)] == holders,
    )
    for test in tests:
        if ids := [number for number, name in used.items() if test(name)]:
            return Markers(_outermost(ranges[np.isin(ranges.name, ids)]), "key_node", key)
    close = holders or difflib.get_close_matches(key, sorted({unnumbered(name) for name in used.values()}))
    hint = f" Did you mean {' or '.join(map(repr, close[:3]))}?" if close else ""
    return f"no range or operator is named {key!r}, so it cannot be the key node.{hint}"


def _outermost(ranges: Ranges) -> Ranges:
    """Without those that lie mostly in an earlier one: a wrapped optimizer, or the same step on another thread."""
    ranges = ranges[np.lexsort((-ranges.end_ns, ranges.start_ns))]
    reach = np.maximum.accumulate(ranges.end_ns)[:-1]
    middles = ranges.start_ns + (ranges.end_ns - ranges.start_ns) // 2
    return ranges[np.r_[True, middles[1:] >= reach]]


def phase_ranges(ranges: Ranges, names: Names) -> dict[str, Ranges]:
    """The phases that the trace shows at all."""
    ranges = ranges[ranges.kind != RangeKind.FRAME]
    used = names.used(ranges.name)
    phases = {}
    for phase, pattern in knowledge.patterns("host", "phases").items():
        ids = [number for number in used if names[number] == f"profsweep:{phase}"]
        if phase == "data" or not ids:
            ids += [number for number in used if pattern.search(names[number])]
        if ids:
            phases[phase] = ranges[np.isin(ranges.name, ids)]
    return phases


def spans_of(ranges: Ranges) -> Spans:
    return Spans.union(ranges.start_ns, ranges.end_ns)
