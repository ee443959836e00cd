"""What a side has shown of its program, in a form that outlives it."""

import math
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import msgspec

from profsweep.analysis.job.amounts import added
from profsweep.capture.steady import times_of
from profsweep.trials import gain
from profsweep.trials.side import Side
from profsweep.trials.training.account import DataSet

# A second copy needs this much more than the first has taken, since a start may need more than a step.
_MEMORY_MARGIN = 1.2


class Edit(msgspec.Struct, array_like=True, frozen=True):
    """As probe.edits.Edit."""

    file: str
    line: int
    text: str
    kind: str
    origin: dict[str, Any] | None = None


class Note(msgspec.Struct):
    """As the probe's, on a remedy."""

    obstacle: str = ""
    edits: list[Edit] = []
    own: int | None = None
    condition: str = ""


class Program(msgspec.Struct):
    """Of rank 0. A size of 0 is unknown."""

    on_gpu: bool = False
    cores: int = 1
    host_mb: float = 0
    worker_mb: float = 0
    own_peak_mb: float = 0
    """Without its workers."""
    gpu_taken_mb: float = 0
    gpu_free_mb: float = 0
    files: list[str] = []


@dataclass
class Sight:
    run: str
    step_s: float = 0
    start_s: float = 0
    epoch_steps: float = 0
    samples: float = 0
    shares_pct: dict[str, float] = field(default_factory=dict)
    """Of the whole training: the parts that remedies shorten."""
    wait_pct: float = 0
    validation_wait_pct: float = 0
    """For data: of a step, and of a validation."""
    compiling_s: float = 0
    whole_s: float | None = None
    """The training without its start-up, if its length is known."""
    ranks: int = 1
    gpus: int = 0
    gpu_peak_mb: float = 0
    cpus: int = 1
    """This and the memory are one rank's share of the job's."""
    memory_mb: float | None = None
    notes: dict[str, Note] = field(default_factory=dict)
    program: Program = field(default_factory=Program)
    data_sets: list[DataSet] = field(default_factory=list)


def of(side: Side) -> Sight:
    record, spec, costs = side.turns.record, side.run.spec, side.costs()
    program, on_a_node = _program(side), _ranks_on_a_node(side)
    asked, limit_mb = spec.record.resources, _limit_mb(side)
    turns = side.timed or [gain.Timed(side.step_s)]
    step_s = fmean(turn.step_s for turn in turns)
    wait_pct = 100 * fmean(turn.phases_s.get("data", 0) for turn in turns) / step_s
    validations_s = sum(pause.seconds for pause in side.course.pauses if pause.phase == "validation")
    validation_wait_pct = min(100 * sum(record.get("validations_waits_s", {}).values()) / (validations_s or 1), 100)

    parts = gain.parts_of(costs, turns, gain.length_of(costs))
    del parts["startup"]
    whole_s = added(parts.values()).usual
    validation, starts = (parts[name].usual / whole_s for name in ("validation", "epoch_starts"))
    steps = 1 - validation - starts - parts["checkpoint"].usual / whole_s
    updating = sum(end - start for phase, start, end in record["phases"] if phase == "optimizer")
    data_sets = msgspec.convert(side.turns.training.get("data_sets", []), list[DataSet])
    validation_restarts = any(one.workers and not one.persistent for one in data_sets if not one.trains)
    shares = {
        "data": steps * wait_pct,
        "compute": steps * (100 - wait_pct) + validation * (100 - validation_wait_pct),
        "optimizer": steps * 100 * updating / sum(end - start for _, start, end in record["steps"]),
        "garbage": steps * 100 * record.get("turn", {}).get("collecting_s", 0) / sum(times_of(side.course.steps[1:])),
        "validation_data": validation * validation_wait_pct,
        "workers_start": 100 * starts + (validation * validation_wait_pct if validation_restarts else 0),
    }
    return Sight(
        side.name,
        step_s,
        costs.start_s,
        costs.epoch_steps,
        costs.samples,
        shares,
        wait_pct,
        validation_wait_pct,
        compiling_s=side.compiling_s,
        whole_s=whole_s if costs.total_steps else None,
        ranks=record.get("world") or 1,
        gpus=asked["gpus"] * asked["nodes"] if program.on_gpu else 0,
        gpu_peak_mb=(record.get("gpu", {}).get("window_peak_bytes") or 0) / 2**20,
        cpus=max(asked.get("cpus", program.cores) // on_a_node, 1),
        memory_mb=limit_mb / on_a_node if limit_mb else None,
        notes=msgspec.convert(record["facts"].get("remedies", {}), dict[str, Note]),
        program=program,
        data_sets=data_sets,
    )


def lack_of_room(side: Side, copies: int = 1) -> str:
    """Why another copy may not run beside so many. Empty if it may."""
    program = _program(side)
    if not side.run.spec.settings.get("capture", {}).get("divert_checkpoints", True):
        return "without the sandbox, two copies would write the same files"
    if program.gpu_taken_mb * _MEMORY_MARGIN > program.gpu_free_mb:
        return "two copies do not fit in the GPU's memory"
    taken_mb = program.host_mb * _ranks_on_a_node(side)
    left_mb = min(_available_mb(), (_limit_mb(side) or math.inf) - copies * taken_mb)
    needed_mb = max(taken_mb * _MEMORY_MARGIN, program.own_peak_mb * _ranks_on_a_node(side))
    return "two copies do not fit in the host's memory" if needed_mb > left_mb else ""


def _program(side: Side) -> Program:
    return msgspec.convert(side.turns.record["facts"].get("program", {}), Program)


def _ranks_on_a_node(side: Side) -> int:
    return int(max((side.turns.record.get("world") or 1) // side.run.spec.record.resources["nodes"], 1))


def _limit_mb(side: Side) -> float | None:
    """On a node. Some sites give a job whole nodes, and their recipes ask for no memory."""
    spec = side.run.spec
    is_asked = any(option.startswith("--mem") for option in spec.allocation.options)
    megabytes = 1024 * spec.record.resources.get("mem_gb", 0)
    return megabytes if is_asked and megabytes else None


def _available_mb() -> float:
    with open("/proc/meminfo") as lines:
        return next((int(line.split()[1]) / 1024 for line in lines if line.startswith("MemAvailable:")), math.inf)
