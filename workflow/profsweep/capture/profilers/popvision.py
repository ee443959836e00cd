"""Graphcore PopVision: Poplar writes the profile itself, once its options ask for one.

Settings: `ipus`, `check_ipus`, `system_analyser`, `runs`, `sample_seconds`, `python` and `export_minutes`.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from profsweep.capture import processes
from profsweep.capture.control import CaptureError, Control
from profsweep.capture.environment import host_name
from profsweep.capture.graphcore import export, monitor
from profsweep.capture.profilers import Profiler, Setup, put
from profsweep.probe import protocol
from profsweep.probe.protocol import Notice, notice

_ENGINE, _TRACE = "POPLAR_ENGINE_OPTIONS", "PVTI_OPTIONS"
# Poplar writes most of a profile as it compiles, so a program that is loaded from one of these caches gives none.
_CACHES = ("POPTORCH_CACHE_DIR", "POPART_CACHE_DIR", "POPXL_CACHE_DIR")
_TENSORFLOW_CACHE = re.compile(r"""--executable_cache_path=("[^"]*"|'[^']*'|\S*)""")
_WITHOUT_HARDWARE = "For the IPU Model, or a partition that poprun creates, set `popvision.check_ipus: false`."
# For a program to end and Poplar to finish its profile. The supervisor cuts this short at the time limit.
_EXIT_SECONDS = 300


class PopVision(Profiler):
    artefact = "**/*.pop"
    artefact_advice = (
        "Check that the program compiles for an IPU, does not turn on an executable cache, "
        "and does not set POPLAR_ENGINE_OPTIONS itself."
    )
    needs_steps = False
    needs_exit = True
    can_wait = False

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._directory = self.raw / f"rank{setup.rank}"
        self._warnings: list[Notice] = []
        self._monitor: monitor.Monitor | None = None

    def wrap(self, command: list[str], environment: dict[str, str]) -> tuple[list[str], dict[str, str]]:
        self._directory.mkdir(parents=True)
        wanted = {"autoReport.all": "true", "debug.allowOutOfMemory": "true"}
        if "runs" in self.settings:
            wanted["autoReport.executionProfileProgramRunCount"] = self.settings["runs"]
        # Without GCDA_MONITOR, a program leaves the temperature and power sensors unread.
        variables = {"GCDA_MONITOR": "1", **_without_caches(environment)}
        variables[_ENGINE] = self._merged(environment, _ENGINE, wanted, "autoReport.directory")
        if self.settings.get("system_analyser"):
            variables[_TRACE] = self._merged(environment, _TRACE, {"enable": "true"}, "directory")

        own = [command[0]] if re.fullmatch(r"python[\d.]*", os.path.basename(command[0])) else []
        chosen = self.settings.get("python")
        self._pythons = [chosen] if chosen else [*own, "python3", "python", sys.executable]
        if environment.get("LOCAL_RANK", "0") == "0":  # once a host
            if self.settings.get("check_ipus", True):
                _check_ipus(int(self.settings.get("ipus", 1)))
            seconds = float(self.settings.get("sample_seconds", 1))
            if seconds and shutil.which(monitor.PROGRAM):
                self._monitor = monitor.Monitor(self.setup.folder / "samples.csv", seconds)
        return command, variables

    def _merged(self, environment: Mapping[str, str], variable: str, wanted: dict[str, str], directory: str) -> str:
        """The user's options win, except for where the files go."""
        theirs = _options(variable, environment.get(variable, ""))
        if directory in theirs:
            self._warnings.append(notice("poplar_folder_replaced", option=directory, variable=variable))
        return json.dumps({**wanted, **theirs, directory: str(self._directory)})

    def owns(self, process: processes.Process) -> bool:
        return process.name == monitor.PROGRAM

    def stop(self) -> None:
        """A program that has left its window is on its way out, and must not be killed before it gets there."""
        records = (self.setup.folder / "processes").glob("[0-9]*")
        leaving = {int(record.name) for record in records if protocol.read_json(record).get("held")}

        def gone() -> bool:
            return not leaving & {process.pid for process in processes.descendants()}

        if not processes.wait_until(gone, _EXIT_SECONDS, 0.1):
            self._warnings.append(notice("poplar_unfinished"))

    def versions(self) -> dict[str, str]:
        with suppress(OSError, subprocess.SubprocessError):
            said = subprocess.run(["popc", "--version"], capture_output=True, text=True, timeout=30).stdout
            if version := re.search(r"POPLAR version (\S+)", said):
                return {"poplar": version[1]}
        return {}

    def publish(self, raw: Path) -> list[Notice]:
        if self._monitor:
            self._warnings += self._monitor.finish()
            if self._monitor.file.exists():
                put(self._monitor.file, raw.parent / "samples" / f"ipu-rank{self.setup.rank}.csv", shutil.copyfile)
        profiles = sorted(path.relative_to(self.raw) for path in self.raw.rglob("*.pop"))
        # The profile is moved first, so that the time limit can cost only its export.
        super().publish(raw)
        exports = raw.parent / export.FOLDER
        exports.mkdir(exist_ok=True)
        # gc-monitor lists other people's processes too.
        attached = self.setup.folder / "attached"
        pids = list(map(int, attached.read_text().split())) if attached.exists() else []
        alone = self._monitor is not None and 0 < self._monitor.listed <= int(self.settings.get("ipus", 1))
        own = {"host": host_name(), "pids": pids, "has_every_ipu": alone}
        protocol.write_json(exports / f"processes-rank{self.setup.rank}.json", own)

        most = 60 * float(self.settings.get("export_minutes", 5))
        save_by = Control(raw.parent).job().supervision.save_by_unix
        for path in profiles:
            seconds = max(min(most, save_by - time.time()), 1)
            problem = export.export(raw / path, exports / path.with_suffix(".json"), self._pythons, seconds)
            if problem:
                self._warnings.append(notice("profile_not_exported", file=str(path), cause=problem))
        return self._warnings


def _without_caches(environment: Mapping[str, str]) -> dict[str, str]:
    variables = {name: value for name, value in environment.items() if name not in _CACHES}
    if "TF_POPLAR_FLAGS" in variables:
        variables["TF_POPLAR_FLAGS"] = _TENSORFLOW_CACHE.sub("", variables["TF_POPLAR_FLAGS"]).strip()
    return variables


def _options(variable: str, text: str) -> dict[str, Any]:
    with suppress(ValueError):
        options = json.loads(text.strip() or "{}")
        if isinstance(options, dict):
            return options
    raise CaptureError(f'{variable} must be a JSON object such as {{"name": "value"}}, but is: {text[:200]}')


def _check_ipus(wanted: int) -> None:
    """Poplar would find out only after compiling, which can take most of the job."""
    try:
        said = monitor.ask()
    except FileNotFoundError:
        raise CaptureError(
            "`gc-monitor` was not found, so the Poplar SDK is not enabled. Set `poplar.sdk` to the SDK's folder, or "
            "add its module to `modules`."
        ) from None
    except (OSError, subprocess.SubprocessError) as error:
        raise CaptureError(f"`gc-monitor` could not list the IPUs: {error}. {_WITHOUT_HARDWARE}") from None
    found = len(monitor.parse(said).ipus)
    if not found:
        words = " ".join(re.sub(r"[|+]|-{2,}", " ", said).split())[:200] or "nothing"
        raise CaptureError(
            f"There is no IPU on {host_name()} (gc-monitor says: {words}). Set `resources.ipus`, and check "
            f"IPUOF_VIPU_API_HOST and IPUOF_VIPU_API_PARTITION_ID. {_WITHOUT_HARDWARE}"
        )
    if found < wanted:
        raise CaptureError(f"`resources.ipus` is {wanted}, but gc-monitor lists {found}. {_WITHOUT_HARDWARE}")


PROFILER = PopVision
