"""Watched jobs for the tests: real ones, and records of simulated ones of any length and size."""

import json
import random
import subprocess
import sys
from pathlib import Path

import profsweep
from profsweep.probe.protocol import FORMAT_VERSION
from profsweep.probe.watching.protocol import COLUMNS, OWN_LINES, RECORDS, WORKERS_LINES, period_s
from profsweep.results import watched
from tests.rig.waiting import wait_for

WATCH = [sys.executable, "-m", "profsweep", "watch", "-o", "out"]
BEGAN, STARTUP_S, CHECKPOINT_S = 1.7e9, 20, 2
# The line of train.py at which each phase is spent. "" is the program's own code.
LINES = {"data": 10, "forward": 11, "backward": 12, "optimizer": 13, "": 14, "wait": 12, "worker": 3}
USUAL = {"data": 5, "forward": 30, "backward": 55, "optimizer": 8, "": 2}


def start(folder, *command, options=(), **popen):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*WATCH, *options, "--", *map(str, command)], cwd=folder, text=True, **pipes, **popen)


def finish(folder, *command, **more):
    """The exit status, the output and the errors."""
    job = start(folder, *command, **more)
    output, errors = job.communicate(timeout=300)
    return job.returncode, output, errors


def standing(out):
    return profsweep.status(out).iloc[0]


def wait_until(out, condition, what):
    wait_for(lambda: watched.is_watched(out) and condition(standing(out)), what)
    return standing(out)


def seconds_of(account):
    return dict(zip(account.hours["category"], account.hours["seconds"], strict=True))


def simulate(
    out,
    seconds,
    step=lambda elapsed, rank: USUAL,
    memory=lambda elapsed, rank: 2000,
    ranks=1,
    per_node=2,
    job="",
    array_task="",
    began=BEGAN,
    checkpoint_every_s=None,
    noise=0.01,
    gpus=lambda elapsed, node: None,
    record=None,
    ending=None,
    seed=0,
):
    """`step` gives the milliseconds of a rank's phases. All ranks wait for the slowest.

    `ending` has the last fields of each rank's record. By default it has finished.
    """
    out, chance = Path(out), random.Random(seed)
    watched.mark(out, out.parent)
    (out / RECORDS).mkdir(exist_ok=True)
    nodes = [range(first, min(first + per_node, ranks)) for first in range(0, ranks, per_node)]
    name = f"{job}.{began:.0f}" if job else f"{began:.3f}"
    files = [(out / RECORDS / f"{name}-n{node}-0.jsonl").open("w") for node in range(len(nodes))]
    header = {"format_version": FORMAT_VERSION, "job": name, "slurm_job": job, "watch_began_unix": began}
    for node, file in enumerate(files):
        _append(file, {**header, "host": f"n{node}", "memory_limit_mb": 64_000, "array_task": array_task})
    places = [[phase, "train.py", line, "main", f"line_{line}()"] for phase, line in LINES.items()]
    first = {"world": ranks, "began_unix": began + 1, "first_step_unix": began + STARTUP_S, **(record or {})}
    elapsed, made, saved_at = STARTUP_S, 1, STARTUP_S
    while elapsed < seconds:
        phases = [step(elapsed, rank) for rank in range(ranks)]
        usual_ms = max(sum(ms for phase, ms in own.items() if phase != "worker") for own in phases)
        steps = max(round(1000 * min(period_s(elapsed), seconds - elapsed) / usual_ms), 1)
        scale = steps * chance.lognormvariate(0, noise)
        elapsed += scale * usual_ms / 1000
        is_first, made, news = made == 1, made + steps, {}
        if saves := bool(checkpoint_every_s and elapsed > saved_at + checkpoint_every_s):
            saved_at = elapsed = elapsed + CHECKPOINT_S
            news["saved"] = made, began + elapsed
        if elapsed >= seconds:
            news |= {"left_off": "finished", "is_gone": True} if ending is None else ending
        for node, (own, file) in enumerate(zip(nodes, files, strict=True)):
            rows = [
                _row(rank - own[0], phases[rank], usual_ms, steps, scale, saves, memory(elapsed, rank)) for rank in own
            ]
            records = {rank - own[0]: {**first, "rank": rank, "pid": rank} if is_first else {} for rank in own}
            records = {number: fields | news for number, fields in records.items() if fields or news}
            if node == 0:
                records[0] = records.get(0, {}) | {"steps_made": made}
            line = {"rows": rows, "places": places if is_first else [], "records": records, "gpus": gpus(elapsed, node)}
            _append(file, {"unix": round(began + elapsed, 3), **line})
    for file in files:
        file.close()
    return out


def _row(number, phases, step_ms, steps, scale, saves, memory_mb):
    own = {**phases, "wait": step_ms - sum(ms for phase, ms in phases.items() if phase != "worker")}
    cells = dict.fromkeys(COLUMNS, 0) | {
        f"{phase}_ms": scale * ms for phase, ms in own.items() if f"{phase}_ms" in COLUMNS
    }
    cells |= {"process": number, "steps": steps, "step_ms": scale * step_ms, "longest_ms": scale * step_ms / steps}
    cells |= {
        "checkpoints": saves,
        "checkpoint_ms": 1000 * CHECKPOINT_S * saves,
        "fetching_ms": scale * own.get("worker", 0),
    }
    cells |= {"memory_mb": memory_mb + 300, "own_memory_mb": memory_mb, "doing": list(LINES).index("backward")}
    costliest = sorted(own, key=lambda phase: (phase != "worker", -own[phase]))[: OWN_LINES + ("worker" in own)]
    lines = [cell for phase in costliest for cell in (list(LINES).index(phase), scale * own[phase])]
    return [*map(round, [*cells.values(), *lines]), *[0] * (2 * (OWN_LINES + WORKERS_LINES) - len(lines))]


def _append(file, content):
    file.write(json.dumps(content, separators=(",", ":")) + "\n")
