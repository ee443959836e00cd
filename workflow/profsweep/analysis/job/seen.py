"""What one run has seen of its program's course, in the one form that the projections take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from profsweep.analysis.job.hosts import Hosts, Span
from profsweep.analysis.result import Analysis
from profsweep.analysis.steps.markers import PAUSES, number_of
from profsweep.capture.course import Course, Epoch, Pause
from profsweep.capture.epochs import Epochs
from profsweep.capture.steady import Step
from profsweep.probe.protocol import FINISHED
from profsweep.trace.readers.probe import Feed, ProbeRecord, StoredCourse, Window

_NS = 1e9


@dataclass(frozen=True)
class Seen:
    course: Course
    epochs: Epochs
    window: Window
    feed: Feed
    hosts: Hosts
    went_on: bool
    """After the window. Otherwise the course is only that of the window."""
    left_off: str
    clock_to_unix_s: float
    phases_a_step: float = 0

    @property
    def has_finished(self) -> bool:
        return self.left_off == FINISHED

    def inspection(self) -> Span | None:
        """In which the probe saved the window and traced the modules, unless the program paused meanwhile."""
        course, last = self.course, self.window.last
        steps = course.between(last + 1, course.going_on + 2) if course.going_on else []
        if not steps or any(last < pause.step <= steps[-1].number for pause in course.pauses):
            return None
        return self.span_of(steps)

    def span_of(self, steps: Sequence[Step]) -> Span:
        return self.clock_to_unix_s + steps[0].ended_s - steps[0].seconds, self.clock_to_unix_s + steps[-1].ended_s


def gather(
    analysis: Analysis, records: Mapping[int, ProbeRecord], window: Window, stored: StoredCourse | None, hosts: Hosts
) -> Seen:
    first, feed = records[0], records[0].feed
    course = _with_devices_times(Course(stored.entries), first) if stored else _of_window(analysis, records, window)
    loader = feed.loader
    ends = (window.first, window.last) if stored else (course.steps[0].number, course.steps[-1].number)
    troubles = (record.left_off for record in records.values() if record.left_off not in ("", FINISHED))
    return Seen(
        course,
        Epochs(course, loader, *ends, feed.batches_per_step),
        window,
        feed,
        hosts,
        went_on=stored is not None,
        left_off=next(troubles, first.left_off),
        clock_to_unix_s=stored.clock_to_unix_s if stored else first.start_unix or 0,
        phases_a_step=len(first.phases) / max(len(first.steps), 1),
    )


def pauses_by_step(record: ProbeRecord, phase: str) -> dict[int, float]:
    """Seconds in the phase, by the number of the step that it fell in."""
    seconds: dict[int, float] = {}
    for name, start, end in record.phases:
        if name == phase and (step := next((n for n, first, last in record.steps if first <= start < last), None)):
            seconds[step] = seconds.get(step, 0) + (end - start) / _NS
    return seconds


def most_pauses(records: Mapping[int, ProbeRecord], phase: str) -> dict[int, float]:
    """Those of the rank that has most: one may validate for all."""
    return max((pauses_by_step(record, phase) for record in records.values()), key=len)


def _with_devices_times(course: Course, record: ProbeRecord) -> Course:
    """The host may run some steps ahead of the device, which has timed those of the window."""
    if record.timing_source != "host":
        paused = {pause.step for pause in course.pauses}
        timed = {number: (end - start) / _NS for number, start, end in record.steps if number not in paused}
        course.steps = [step._replace(seconds=timed.get(step.number) or step.seconds) for step in course.steps]
    return course


def _of_window(analysis: Analysis, records: Mapping[int, ProbeRecord], window: Window) -> Course:
    """The selected steps, with the pauses of the whole record, and an epoch wherever the loader's length puts one."""
    table = analysis.tables["steps"]
    table = table[table["selected"] & (table["step_ms"] > 0)]
    numbers = [number_of(marker) for marker in table["marker"]]
    if None in numbers or numbers != sorted(set(numbers)):  # type: ignore[type-var]
        numbers = list(range(window.first, window.first + len(table)))
    # Each is the longest over the ranks, so together they are scaled down to what the run really took.
    seconds = table["step_ms"] / table["step_ms"].mean() * float(analysis.metrics["step_ms_mean"] or 0) / 1000
    ended = {number: end / _NS for number, _, end in records[0].steps}
    course, epoch = Course(), records[0].feed.epoch_steps
    course.steps = [
        Step(number or 0, time or 1e-7, ended.get(number or 0, 0))
        for number, time in zip(numbers, seconds, strict=True)
    ]
    starts = [round(turn * epoch) for turn in range(1, int((course.count - 1) / epoch) + 1)] if epoch else []
    course.epochs += map(Epoch, starts)
    at_an_end = {start + offset for start in starts for offset in (-1, 0, 1)}
    for phase in PAUSES:
        for step, paused_s in most_pauses(records, phase).items():
            course.pauses.append(Pause(phase, "", step, step not in at_an_end, paused_s))
    return course
