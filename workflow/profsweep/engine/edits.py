"""Edits of the user's program: which files a capture ran, what a new one takes, and the result from before."""

import os
import re
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from profsweep.results.fingerprint import Judge, digest_of
from profsweep.results.layout import LATEST_ATTEMPT, Results, stored
from profsweep.results.publish import discard
from profsweep.results.record import RunRecord, StudyRecord
from profsweep.study.commands.calls import read
from profsweep.study.spec import Plan, RunSpec, device_hours
from profsweep.study.watch import Watcher
from profsweep.wording import count, listed

_SCRIPT = re.compile(r"""[^\s;&|()<>'"=]+\.(?:py|sh|bash|sbatch|slurm)\b|(?<!\S)\./[^\s;&|()<>'"]+""")
SHELL = (".sh", ".bash", ".sbatch", ".slurm")
# The rest still make a capture stale, without being named.
_MOST_WATCHED = 200


def named(spec: RunSpec, results: Results) -> dict[str, str]:
    """The scripts that the command and its set-up name, and the watched files, as they are now."""
    folder, watcher = Path(spec.folder), Watcher(Path(spec.folder), results.folder)
    watched = [path for pattern in spec.settings.get("watch", []) for path in watcher.files(pattern)]
    names = [os.path.relpath(path, folder) for path in watched[:_MOST_WATCHED]]
    batch = (
        {key: os.path.relpath(spec.settings["batch"][key], folder) for key in ("file", "folder")}
        if "batch" in spec.settings
        else {}
    )
    names += [batch["file"]] if batch else _SCRIPT.findall(spec.settings["command"])
    names += _SCRIPT.findall("\n".join(spec.settings.get("setup", [])))
    for name in names:  # a shell script may source others, which then get their turn
        if name.endswith(SHELL) or name == batch.get("file"):
            found = (os.path.normpath(inner) for inner in _SCRIPT.findall(read(folder / name)) if inner.endswith(SHELL))
            places = {
                os.path.join(base, inner)
                for inner in found
                for base in (batch.get("folder", ""), os.path.dirname(name))
            }
            names += sorted({os.path.normpath(place) for place in places if (folder / place).is_file()} - set(names))
    return {os.path.normpath(name): digest for name in names if (digest := digest_of(folder / name))}


def ran(record: RunRecord, seen: Mapping[str, Any]) -> dict[str, str]:
    """Adds what the probe saw read. A file that the job itself made is not the user's to edit."""
    started = datetime.fromisoformat(record.started).timestamp()
    return record.files | {name: digest for name, (digest, changed) in seen.items() if digest and changed < started}


def announcement(plan: Plan, capture: Sequence[str]) -> str:
    """Which files have changed, and what capturing again takes. Empty if none has."""
    judge, results = Judge(plan.folder), Results(plan.results)
    records = {spec.name: stored(results.run(spec.name)) for spec in plan.runs if spec.name in capture}
    changed = {spec.name: judge.edited(old, spec.request) for spec in plan.runs if (old := records.get(spec.name))}
    if not (specs := [spec for spec in plan.runs if changed.get(spec.name)]):
        return ""
    kind, most = device_hours(specs)
    hours = [_hours(records[spec.name]) for spec in specs]
    used = sum(
        took * device_hours([spec])[1] * 60 / spec.allocation.minutes for took, spec in zip(hours, specs, strict=True)
    )
    cost = f"{60 * sum(hours):.1f} min" + f" and {used:.2f} {kind}-hours (at most {most:.2f})" * bool(most)
    files = listed(dict.fromkeys(name for spec in specs for name in changed[spec.name]))
    return f"Changed since the last capture: {files}. That makes {count(len(specs), 'run')} stale, which took {cost}."


def retire(results: Results, run: str) -> None:
    """Lets go of a replaced capture. One from before an edit is kept, in a results folder of its own."""
    previous, before = results.previous(run), Results(results.before)
    if not (old := stored(previous)):
        return discard(results, previous)
    discard(results, before.run(run))
    if old.edited_before(RunRecord.load(results.run(run))):
        before.run(run).parent.mkdir(parents=True, exist_ok=True)
        discard(results, previous / LATEST_ATTEMPT)
        previous.rename(before.run(run))
    return discard(results, previous)


def list_earlier(results: Results) -> None:
    """Makes before/ a results folder that `compare` can read."""
    study = StudyRecord.load(results.folder)
    if runs := [run for run in study.runs if Results(results.before).run(run).is_dir()]:
        replace(study, runs=runs).save(results.before)
    elif not any(results.before.glob("runs/*")):
        shutil.rmtree(results.before, ignore_errors=True)
    else:
        (results.before / StudyRecord.FILE).unlink(missing_ok=True)


def _hours(record: RunRecord | None) -> float:
    if not (record and record.started and record.ended):
        return 0
    return (datetime.fromisoformat(record.ended) - datetime.fromisoformat(record.started)).total_seconds() / 3600
