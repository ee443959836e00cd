"""Which setting is fastest, among those that may be compared."""

from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile

from profsweep.analysis.study.change import CONFIDENCE, Change, change
from profsweep.analysis.study.model import Point, Study, lost_to_neighbours
from profsweep.analysis.study.work import of_same_work
from profsweep.results.record import SCALE_AXIS


@dataclass(frozen=True)
class Ranking:
    within: dict[str, str]
    """The values of the `compare_within` axes that these points share."""
    profiler: str
    by_throughput: bool
    points: list[Point]
    """In the order of the sweep."""
    work: str = ""
    """Names a group of brought traces that show the same work, or the runs of `profsweep scale`."""

    @cached_property
    def order(self) -> list[Point]:
        return sorted(self.points, key=self.cost)

    @property
    def best(self) -> Point:
        return self.order[0]

    @property
    def scope(self) -> str:
        return self.work or ", ".join(f"{axis}={value}" for axis, value in self.within.items())

    @property
    def is_over_sizes(self) -> bool:
        """Each point is a job of another size, so the question is not which is fastest."""
        return len({point.runs[0].workers for point in self.points}) == len(self.points) > 1

    def cost(self, point: Point) -> float:
        """Mean ms a sample, or a step where the samples are unknown."""
        return sum(float(run.steps.mean()) for run in point.timed) / len(point.timed) / self._samples(point)

    def figure(self, point: Point) -> float:
        """What a user compares: samples a second, or ms a step where the samples are unknown."""
        return 1000 / self.cost(point) if self.by_throughput else self.cost(point)

    def change(self, base: Point, new: Point, confidence: float = CONFIDENCE) -> Change:
        """The change in cost from one point to another."""
        before, after = ([run.steps / self._samples(point) for run in point.timed] for point in (base, new))
        return change(before, after, confidence, [lost_to_neighbours(point.timed) for point in (base, new)])

    def beats(self, point: Point, other: Point) -> bool:
        """Strictly enough that one of equal settings beats the next in at most 5% of studies, however many they are.

        The more there are, the closer the first two lie by chance, so only a pair needs more than the usual.
        """
        lead = self.change(other, point, self.confidence)
        return lead.beyond_noise and lead.pct < 0

    @property
    def confidence(self) -> float:
        return 0.95 if len(self.points) == 2 else CONFIDENCE

    @cached_property
    def tied(self) -> list[Point]:
        """The best, and those after it up to the first that it beats."""
        return [self.best, *takewhile(lambda point: not self.beats(self.best, point), self.order[1:])]

    def _samples(self, point: Point) -> float:
        return (point.samples or 1) if self.by_throughput else 1


def rankings(study: Study) -> list[Ranking]:
    """One ranking for each profiler and each value of the `compare_within` axes, or for traces of the same work."""
    if study.several_traces:
        alike = [group for group in of_same_work([point for point in study.points if point.timed]) if len(group) > 1]
        return [
            Ranking(
                {},
                group[0].record.profiler,
                all(point.samples for point in group),
                group,
                f"the {len(group)} traces of the same work as {group[0].record.point}" * (len(group) < len(study.runs)),
            )
            for group in alike
        ]
    groups: dict[tuple[tuple[str, ...], str, bool], list[Point]] = {}
    for point in study.points:
        if point.timed and not point.record.trial:
            values = tuple(point.record.params.get(axis, "") for axis in study.within)
            groups.setdefault((values, point.record.profiler, SCALE_AXIS in point.record.params), []).append(point)
    return [
        Ranking(
            dict(zip(study.within, values, strict=True)),
            profiler,
            all(point.samples for point in points),
            points,
            "the scaling test" if is_scaling_test else "",
        )
        for (values, profiler, is_scaling_test), points in groups.items()
    ]


def deciding(every: list[Ranking]) -> list[Ranking]:
    """For each value of the `compare_within` axes, the unprofiled ranking, or else the one with the most points."""
    groups: dict[str, list[Ranking]] = {}
    for ranking in every:
        groups.setdefault(ranking.scope, []).append(ranking)
    return [max(group, key=lambda one: (one.profiler == "none", len(one.points))) for group in groups.values()]
