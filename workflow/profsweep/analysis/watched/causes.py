"""What differs between two stretches of a job: in which ranks, in which phase, and at which line."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd

from profsweep.analysis.watched.story import Span, Story
from profsweep.probe.watching.protocol import GPU_COLUMNS, WORKER
from profsweep.trace.model import Array
from profsweep.trace.readers.probe import Spot
from profsweep.trace.watched import Place, Process

PHASES = ("data", "forward", "backward", "optimizer", "wait")
OWN_CODE = "own_code"
"""The part of a step that is in no phase."""
_FIGURES = (*PHASES, "step", "garbage", "compiling", "core_wait", "neighbours", "fetching", "computing")
# A cause must account for this share of a change, and a line for that.
_MOSTLY, _OF_A_LINE = 0.5, 0.3
_THROTTLED_PCT = 20


@dataclass(frozen=True)
class Cause:
    phase: str = ""
    """Empty if the change is spread over several."""
    ms: float = 0
    """By how much it changed, in each step."""
    ranks: tuple[int, ...] = ()
    hosts: tuple[str, ...] = ()
    """Both are empty if all ranks changed alike."""
    spot: Spot | None = None
    outside: str = ""
    """`storage`, `neighbours`, `throttled` or `garbage`, where the phase and the line only suffer from it."""


class _Stretch:
    def __init__(self, story: Story, span: Span, may_reach_beyond: bool) -> None:
        self._parts: dict[int, list[tuple[Process, Array]]] = {}
        for process in (rank for start in story.trainings for rank in start.ranks):
            written = np.r_[process.record.first_step_unix or 0, process.unix]
            # Another node's rows end at other times than rank 0's.
            middles, touches = (written[:-1] + written[1:]) / 2, (written[1:] > span[0]) & (written[:-1] < span[1])
            chosen = touches if may_reach_beyond else (middles >= span[0]) & (middles <= span[1])
            if process["steps"][chosen].any():
                self._parts.setdefault(process.record.rank, []).append((process, chosen))
        sums = pd.DataFrame(
            [[self._sum(rank, name) for name in ("steps", *(f"{one}_ms" for one in _FIGURES))] for rank in self._parts],
            index=list(self._parts),
            columns=["steps", *_FIGURES],
            dtype=float,
        )
        self._steps = sums.pop("steps")
        self.ms = sums.div(self._steps, axis=0)
        """In a step, by rank."""
        self.ms["step"] -= self.ms["compiling"]
        self.ms[OWN_CODE] = self.ms["step"] + self.ms["compiling"] - self.ms[list(PHASES)].sum(axis=1)
        column = GPU_COLUMNS.index("throttled_pct")
        within = {
            one.header.host: one.figures[(one.unix > span[0]) & (one.unix <= span[1]), column] for one in story.gpus
        }
        self.throttled_pct = {host: np.nan_to_num(values).mean() for host, values in within.items() if len(values)}

    def _sum(self, rank: int, column: str) -> float:
        return sum(process[column][chosen].clip(0).sum() for process, chosen in self._parts[rank])

    def host_of(self, rank: int) -> str:
        return self._parts[rank][-1][0].header.host

    def line_ms(self, ranks: list[int]) -> Counter[Place]:
        """In a step of one of them."""
        sums: Counter[Place] = Counter()
        for rank in ranks:
            for process, chosen in self._parts[rank]:
                sums.update(
                    {place: ms / self._steps[rank] / len(ranks) for place, ms in process.line_ms(chosen).items()}
                )
        return sums


def cause_of(story: Story, before: Span, after: Span, is_one_step: bool = False) -> Cause:
    """The same whether the steps became slower or faster."""
    fast, slow = _Stretch(story, before, False), _Stretch(story, after, is_one_step)
    rises = (slow.ms - fast.ms).dropna()
    if rises.empty:
        return Cause()
    sign = 1 if rises["step"].median() > 0 else -1
    if sign < 0:
        fast, slow, rises = slow, fast, -rises
    whole = float(rises["step"].median())

    # A rank that waits for another is slower too, but only in its wait.
    own = rises["step"] - rises["wait"]
    late = own.index[own >= (own.max() + own.min()) / 2]
    is_some = own.max() - own.min() >= _MOSTLY * whole and len(late) < len(own)
    ranks = [int(rank) for rank in (late if is_some else own.index)]
    rise = rises.loc[ranks].mean()
    phase = str(rise[[*PHASES, OWN_CODE]].idxmax())
    hosts = tuple(dict.fromkeys(map(slow.host_of, ranks)))

    outside = ""
    if any(slow.throttled_pct.get(host, 0) - fast.throttled_pct.get(host, 0) >= _THROTTLED_PCT for host in hosts):
        outside = "throttled"
    elif rise["neighbours"] >= _MOSTLY * whole:
        outside = "neighbours"
    elif rise["garbage"] >= _MOSTLY * whole:
        outside = "garbage"
    elif phase == "data" and rise["computing"] + rise["core_wait"] < _OF_A_LINE * rise["fetching"]:
        outside = "storage"
    if rise[phase] < _MOSTLY * whole:
        phase = ""
    lines = slow.line_ms(ranks)
    lines.subtract(fast.line_ms(ranks))
    spot = _line(lines, phase, whole) if outside in ("", "storage") else None
    ms = sign * float(rise[phase]) if phase else 0
    return Cause(phase, ms, tuple(ranks) if is_some else (), hosts if is_some else (), spot, outside)


def _line(rises: Counter[Place], phase: str, whole_ms: float) -> Spot | None:
    """A wait for data is explained in the loader's workers, if it has any."""
    for wanted in {"data": (WORKER, "data"), OWN_CODE: ("",), "": ()}.get(phase, (phase,)):
        for place, ms in rises.most_common():
            if place.phase == wanted and place.spot.file and ms >= _OF_A_LINE * whole_ms:
                return place.spot
    return None
