"""The line and the module that the training thread is at, from whichever kind of stacks a trace has."""

import re
from collections.abc import Callable, Iterable
from functools import cache
from typing import NamedTuple

import numpy as np

from profsweep.analysis.arrays.grouping import Names
from profsweep.analysis.arrays.nesting import Nesting
from profsweep.probe import libraries
from profsweep.trace.model import UNKNOWN, Array, RangeKind, Ranges, Trace

_FRAME = re.compile(r"(.+?)\((\d{1,9})\): (.*)")
_MODULE = "nn.Module: "
_EVER = 2**61


class Line(NamedTuple):
    file: str
    line: int
    function: str


@cache
def users_line(frame: str) -> Line | None:
    found = _FRAME.fullmatch(frame)
    if not found or libraries.is_library(found[1]):
        return None
    return Line(libraries.shown(found[1]), int(found[2]), found[3])


def users_lines(stack: str) -> list[Line]:
    """The innermost first."""
    return list(filter(None, map(users_line, stack.split("\n"))))


class Course(NamedTuple):
    """A text that changes with time. Each holds from its start to the next one's, and the first is empty."""

    starts: Array
    texts: Array
    thread: int

    @classmethod
    def of(cls, starts: Array, texts: Iterable[str], thread: int) -> "Course":
        return cls(np.r_[-_EVER, starts], np.array(["", *texts], object), thread)

    @property
    def ends(self) -> Array:
        ends: Array = np.r_[self.starts[1:], _EVER]
        return ends

    def at(self, times: Array) -> Array:
        texts: Array = self.texts[np.searchsorted(self.starts, times, side="right") - 1]
        return texts


class SourceLocations:
    def __init__(self, trace: Trace, names: Names, marking_threads: Array | None) -> None:
        self.samples = trace.stacks[trace.stacks.sampled_ns != UNKNOWN]
        self.stacks: Course | None = None
        self.modules: Course | None = None
        self._marking = marking_threads
        marks, ranges = trace.stacks[trace.stacks.sampled_ns == UNKNOWN], trace.ranges
        if len(marks):
            thread = UNKNOWN if marking_threads is None else int(marking_threads[0])
            self.stacks, self.modules = (
                Course.of(marks.start_ns, names[own], thread) for own in (marks.name, marks.module)
            )
        elif (called := ranges.kind == RangeKind.FRAME).any():
            frames = ranges[called]
            own = frames[names.where(frames.name, users_line)]
            self.stacks = self._course(own, names, own.name, lambda outer, name: f"{name}\n{outer}".strip())
            own = frames[names.where(frames.name, lambda name: name.startswith(_MODULE))]
            self.modules = self._course(own, names, own.name, _within)
        elif (stacked := ranges.stack != UNKNOWN).any():
            own = ranges[stacked]
            own = own[names.where(own.stack, users_lines)]
            self.stacks = self._course(own, names, own.stack, lambda _, stack: stack)

    def _course(self, ranges: Ranges, names: Names, labels: Array, join: Callable[[str, str], str]) -> Course | None:
        """Of the thread that marks the steps, or else of the one with most of these ranges."""
        threads = ranges.thread
        if self._marking is not None and (marking := np.isin(threads, self._marking)).any():
            threads = threads[marking]
        if not len(threads):
            return None
        known, counts = np.unique(threads, return_counts=True)
        thread = known[counts.argmax()]
        own = ranges.thread == thread
        labelled = Ranges.of(start_ns=ranges.start_ns[own], end_ns=ranges.end_ns[own], name=labels[own], thread=thread)
        nesting, joined = Nesting(labelled, names), cache(join)
        texts = [""] * (len(labelled) + 1)
        for row, (parent, name) in enumerate(zip(nesting.parent.tolist(), names[nesting.ranges.name], strict=True)):
            texts[row] = joined(texts[parent], name)
        edges = np.unique(np.r_[labelled.start_ns, labelled.end_ns])
        # A range that ends at an edge is over a moment later.
        rows = nesting.innermost(np.full(len(edges), thread), edges + 1, edges + 1)
        return Course.of(edges, np.array(texts, object)[rows], thread)


def _within(outer: str, name: str) -> str:
    return f"{outer}.{name.removeprefix(_MODULE)}".lstrip(".")
