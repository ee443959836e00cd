"""Sorts a study's runs into kinds, so that each check is made once for a kind and not for every run."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from profsweep.doctor.check import Check
from profsweep.study.spec import RunSpec

Traits = tuple[str, ...]


@dataclass(frozen=True)
class Kind:
    traits: Traits
    runs: list[RunSpec]

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(run.name for run in self.runs)

    @property
    def smallest(self) -> RunSpec:
        return min(self.runs, key=size)


def size(run: RunSpec) -> tuple[float, ...]:
    return tuple(run.record.resources.get(key, 0) for key in ("nodes", "gpus", "ipus", "cpus", "mem_gb"))


def sort(runs: Iterable[RunSpec], traits: Callable[[RunSpec], Iterable[str]]) -> list[Kind]:
    groups: dict[Traits, list[RunSpec]] = {}
    for run in runs:
        groups.setdefault(tuple(traits(run)), []).append(run)
    return [Kind(*group) for group in groups.items()]


def choose(kinds: list[Kind], limit: int, check: str) -> tuple[list[Kind], list[Check]]:
    """At most `limit` kinds, and a note on the rest. The largest is among them; then each adds the most new traits."""
    if len(kinds) <= limit:
        return kinds, []
    chosen = [max(kinds, key=lambda kind: size(kind.runs[0]))]
    seen = set(chosen[0].traits)
    rest = [kind for kind in kinds if kind is not chosen[0]]
    while len(chosen) < limit:
        chosen.append(rest.pop(max(range(len(rest)), key=lambda index: len(set(rest[index].traits) - seen))))
        seen.update(chosen[-1].traits)
    note = f"The runs are of {len(kinds)} kinds, of which the {limit} that differ most were checked."
    remedy = "To check others, narrow the sweep with --set."
    return chosen, [Check(check, "skipped", note, remedy, runs=tuple(name for kind in rest for name in kind.names))]
