"""Poplar profiles, and gc-monitor's samples of the run that captured them."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pandas as pd

from profsweep.analysis.ipu import run as ipu
from profsweep.analysis.result import Analysis
from profsweep.analysis.run import analyse
from profsweep.capture.graphcore import export, monitor
from profsweep.errors import ProfsweepError
from profsweep.postprocess.supplements import Context
from profsweep.results.notices import notice
from profsweep.trace import popvision
from profsweep.trace.readers import Tools


def claims(path: Path) -> bool:
    return path.suffix == ".pop"


def elsewhere(folder: Path) -> list[Path]:
    """A capture's profile counts even when it is deleted, since its export is read. Poplar gives each a folder."""
    if (folder / export.FOLDER).is_dir() and (exported := popvision.exported(folder)):
        return exported
    return [*folder.glob("*/*.pop"), *folder.glob("rank[0-9]*/*/*.pop")]


def prepare(files: list[Path], context: Context) -> None:
    context.capture = popvision.run_folder(files[0]) or context.capture


def add(analysis: Analysis, files: list[Path], context: Context) -> None:
    files = [file.absolute() for file in files]
    folder = popvision.run_folder(files[0])
    profiles, unread = _load(files, context.tools, folder / "raw" if folder else None)
    if not analysis.tables:
        if not profiles:
            raise unread[0]
        trace = popvision.as_trace(ipu.main_profile(profiles))
        analysis.become(analyse([trace], context.options, context.samples_per_step))
        context.unread = None
        if folder and analysis.metrics["steps"]:
            analysis.warnings.append(notice("ipu_steps_from_profile"))
    analysis.system |= {"profiler": "popvision", "sources": [file.name for file in files]}
    if profiles:
        ipu.add_profiles(analysis, profiles, context.samples_per_step)
    if folder:
        ipu.add_samples(analysis, _samples(folder), *_own_processes(folder))
    if not (context.tools.scratch and folder == context.tools.scratch.absolute()):  # else the capture has warned
        analysis.warnings += [notice("ipu_profile_unread", error=error) for error in unread]


def _load(
    files: Sequence[Path], tools: Tools, raw: Path | None
) -> tuple[list[popvision.Profile], list[ProfsweepError]]:
    profiles: list[popvision.Profile] = []
    unread: list[ProfsweepError] = []
    for file in files:
        try:
            profiles.append(popvision.load(file, tools))
        except popvision.NotExportedError as error:
            unread.append(error)
        else:
            profiles[-1].name = str(file.parent.relative_to(raw)) if raw and raw in file.parents else file.parent.name
    return profiles, unread


def _samples(folder: Path) -> pd.DataFrame:
    columns = ["time_unix", "host", *monitor.Attachment._fields]
    frames = [pd.DataFrame(columns=columns)]
    for path in sorted(folder.glob("samples/ipu-*.csv")):
        with suppress(ValueError):  # samples are not worth a failed analysis
            frames.append(pd.read_csv(path, dtype=str, usecols=columns, on_bad_lines="skip"))
    table = pd.concat(frames, ignore_index=True)
    return table.assign(**{name: pd.to_numeric(table[name], errors="coerce") for name in columns if name != "host"})


def _own_processes(folder: Path) -> tuple[set[tuple[str, int]], set[str]]:
    own, whole_hosts = set(), set()
    for path in folder.glob(f"{export.FOLDER}/processes-*.json"):
        with suppress(ValueError, LookupError, TypeError):
            task = json.loads(path.read_bytes())
            own |= {(task["host"], pid) for pid in task["pids"]}
            if task["has_every_ipu"]:
                whole_hosts.add(task["host"])
    return own, whole_hosts
