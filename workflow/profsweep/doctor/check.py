"""The result of one check."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

Verdict = Literal["ok", "warning", "failed", "skipped"]
HERE = "here"


@dataclass(frozen=True)
class Check:
    check: str
    status: Verdict
    detail: str
    remedy: str = ""
    where: str = HERE
    """`here`, or the compute node."""
    runs: tuple[str, ...] = ()
    """Those that it speaks for; none where it is about the whole study."""


def merged(checks: Iterable[Check]) -> list[Check]:
    """One for each distinct result, in the order of first appearance of each place and check."""
    runs: dict[Check, dict[str, None]] = {}
    order: dict[tuple[str, str], int] = {}
    places: dict[str, int] = {}
    for check in checks:
        runs.setdefault(replace(check, runs=()), {}).update(dict.fromkeys(check.runs))
        order.setdefault((check.where, check.check), len(order))
        places.setdefault(check.where, len(places))
    distinct = [replace(check, runs=tuple(names)) for check, names in runs.items()]
    return sorted(distinct, key=lambda check: (places[check.where], order[check.where, check.check]))


def one_line(text: str, limit: int = 400) -> str:
    words = " ".join(text.split())
    return words if len(words) <= limit else f"{words[: limit - 3]}..."
