"""NVIDIA Nsight Systems. Settings: `executable`, `operator_ranges` and `record_shapes`."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from profsweep.capture import nsys_report
from profsweep.capture.control import CaptureError
from profsweep.capture.probes import Probes
from profsweep.capture.processes import Process, descendants
from profsweep.capture.profilers import Profiler, Setup
from profsweep.probe.protocol import CAPTURE_RANGE

# The window, the report's name and the program's end are the task's to set.
_RESERVED = re.compile(
    r"-[ocpydYx]|--(output|capture-range(-end)?|nvtx-capture|delay|duration|kill|wait|start-later"
    r"|session-new|stop-on-exit)"
)
_LONG_NAMES = {"-t": "--trace", "-s": "--sample", "-f": "--force-overwrite", "-b": "--backtrace", "-e": "--env-var"}
_NEVER = "--delay=1000000"
_OF_THE_HOST = ("--gpu-metrics-", "--nic-metrics")
_HUNG_SECONDS = 40
# nsys may work on a larger recording for a long time without writing anything.
_SMALL_BYTES = 20 << 20
_HUNG = (
    f"nsys hung: the capture waited {_HUNG_SECONDS} s for it, and it made no progress. Version 2022.4 does so on a "
    "busy machine. Load a newer Nsight Systems, or use profiler `torch`."
)


def reserved_flag(option: str) -> str:
    """The option's name if it is one that the task sets."""
    name = option.partition("=")[0] if option.startswith("--") else option[:2]
    return name if _RESERVED.fullmatch(name) else ""


class Nsys(Profiler):
    program = tracer = "nsys"
    records_environment = True
    # Reports end in .qdrep before 2021.4. A .qdstrm is one that could not be imported, which the analysis retries.
    artefact = "rank{task}.*"

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        name = self.settings.get("executable", self.program)
        self._nsys = shutil.which(name, path=setup.search_path) or ""
        if not self._nsys:
            raise CaptureError(
                f"`{name}` was not found. Add the module that provides Nsight Systems to `modules`, "
                "or use profiler `torch`."
            )
        self._session = setup.folder.name
        self._temporary = setup.folder / "nsys"
        self._temporary.mkdir()
        self._start_mark = setup.folder / "started"
        self._stopped = False
        self._progress, self._checked_at, self._waited_s = (0, 0), time.monotonic(), 0.0

    def tracer_options(self) -> dict[str, Any]:
        return {**self.settings, "alone": self.setup.alone, "triggers": not self.setup.by_clock}

    def wrap(self, command: list[str], environment: dict[str, str]) -> tuple[list[str], dict[str, str]]:
        # The shared temporary folder may be tiny, or hold a folder of nsys's that belongs to someone else.
        self._environment = {**environment, "TMPDIR": str(self._temporary), "NSYS_NVTX_PROFILER_REGISTER_ONLY": "0"}
        if self.settings.get("operator_ranges", True):
            self._environment.setdefault("TF_ENABLE_NVTX_RANGES", "1")
        own = [f"--output={self._output}", f"--session-new={self._session}", "--kill=none", "--wait=primary"]
        if self.setup.by_clock:
            own.append(_NEVER)
        else:
            own += ["--capture-range=nvtx", f"--nvtx-capture={CAPTURE_RANGE}", "--capture-range-end=stop"]
        self._environment.pop("BASH_ENV", None)  # it is for the program's shells, not for the starter
        return [self._nsys, "profile", *self._flags(), *own, *self._starter(environment), *command], self._environment

    def _starter(self, environment: Mapping[str, str]) -> list[str]:
        """Notes that nsys has come this far, gives the program back its own variables, and becomes the program.

        The program's temporary folder may hold its data or a compiler's cache.
        """
        lines = [f": >{shlex.quote(str(self._start_mark))}"]
        for name in ("TMPDIR", "BASH_ENV"):
            lines.append(f"export {name}={shlex.quote(environment[name])}" if name in environment else f"unset {name}")
        return ["/bin/bash", "--norc", "-c", " && ".join([*lines, 'exec -- "$@"']), "profsweep"]

    @property
    def _output(self) -> str:
        return str(self.raw / f"rank{self.setup.rank}").replace("%", "%%")

    def _flags(self) -> list[str]:
        """The user's, with NVTX among the traced APIs. nsys refuses an option that is given twice, so the last wins."""
        flags = {}
        for option in self.setup.options:
            if reserved_flag(option):
                raise CaptureError(f"profsweep sets nsys's {reserved_flag(option)} itself. Use `steps` instead.")
            if option[:2] in _LONG_NAMES:
                option = f"{_LONG_NAMES[option[:2]]}={option[2:].lstrip('=')}"
            if option.startswith("-") and (self.setup.first_on_host or not option.startswith(_OF_THE_HOST)):
                name = option.partition("=")[0]
                flags[option if name == "--env-var" else name] = option
        if "--trace" in flags:
            traced = [api for api in flags["--trace"].partition("=")[2].split(",") if api not in ("nvtx", "none")]
            flags["--trace"] = "--trace=" + ",".join(["nvtx", *traced])
        accepted = self._call("profile", "--help").stdout
        if "--discard-environment" in accepted:
            flags.setdefault("--discard-environment", "--discard-environment=true")
        # Up to 2024.3 at least, this option's name is singular.
        devices = "--gpu-metrics-device" + "s" * ("--gpu-metrics-devices" in accepted)
        return [re.sub(r"^--gpu-metrics-devices?\b", devices, flag) for flag in flags.values()]

    def owns(self, process: Process) -> bool:
        return process.name.startswith(("nsys", "Qdstrm", os.path.basename(self._nsys)[:15]))

    def start(self, probes: Probes) -> bool:
        # Until the program runs, there may be no session, and this would make one of that name.
        launched = any("NSYS_PROFILING_SESSION_ID=" in found.read("environ") for found in descendants())
        return launched and self._call("start", f"--session={self._session}").returncode == 0

    def check(self, awaited: bool) -> None:
        """The waits add up, since a call into a hung nsys may time out and the next wait again."""
        now = time.monotonic()
        if not awaited:
            self._checked_at = now
        elif now > self._checked_at + 1:
            progress = self._measure_progress()
            self._waited_s = self._waited_s + now - self._checked_at if progress == self._progress else 0
            self._progress, self._checked_at = progress, now
            if self._waited_s > _HUNG_SECONDS:
                raise CaptureError(_HUNG)

    def _measure_progress(self) -> tuple[int, int]:
        """The size of its files, and for large ones the processor time in steps that an idle nsys does not reach."""
        size = 0
        for file in (*self.raw.iterdir(), *self._temporary_files()):
            with suppress(OSError):
                size += file.stat().st_size * (file.suffix != ".log")
        ticks = sum(process.cpu_ticks for process in descendants() if self.owns(process))
        return size, ticks // 500 if size > _SMALL_BYTES else 0

    def has_started_program(self) -> bool:
        return self._start_mark.exists()

    def forget_start(self) -> None:
        """Its list of sessions is in the temporary folder, and it refuses a name that is on that list."""
        shutil.rmtree(self._temporary)
        self._temporary.mkdir()
        self._start_mark.unlink(missing_ok=True)

    def stop(self) -> None:
        if not self._stopped and not any(self.raw.iterdir()):
            self._call("stop", f"--session={self._session}")
        self._stopped = True

    def versions(self) -> dict[str, str]:
        version = re.search(r"\d{4}\.[\d.]*\d", self._call("--version").stdout)
        return {"nsys": version[0]} if version else {}

    def tools(self) -> dict[str, str]:
        return {"nsys": os.path.abspath(self._nsys)}

    def _temporary_files(self) -> list[Path]:
        """nsys removes folders as it works, at which `rglob` would raise."""
        return [Path(folder, name) for folder, _, names in os.walk(self._temporary) for name in names]

    def scrub(self, secrets: Mapping[str, str], choose: Callable[[dict[str, str]], dict[str, str]]) -> list[str]:
        if not any(self.raw.iterdir()):
            streams = [file for file in self._temporary_files() if file.suffix == ".qdstrm"]
            for stream in sorted(streams, key=os.path.getsize)[-1:]:
                with suppress(OSError):
                    stream.rename(self.raw / f"rank{self.setup.rank}.qdstrm")
        remaining = set()
        for file in self.raw.iterdir():
            if file.suffix in (".nsys-rep", ".qdrep", ".qdstrm"):
                remaining.update(nsys_report.blot_out(file, secrets, choose))
            elif file.is_file():
                # An export that --stats left was made before the credentials were blotted out, and can be made again.
                file.unlink()
        return sorted(remaining)

    def _call(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        words, pipe = [self._nsys, *arguments], subprocess.PIPE
        call = subprocess.Popen(
            words,
            env=self._environment,
            stdin=subprocess.DEVNULL,
            stdout=pipe,
            stderr=pipe,
            text=True,
            errors="replace",
        )
        self.check(awaited=False)
        while True:
            with suppress(subprocess.TimeoutExpired):
                said, _ = call.communicate(timeout=1)
                return subprocess.CompletedProcess(words, call.returncode, said)
            self.check(awaited=True)


PROFILER = Nsys
