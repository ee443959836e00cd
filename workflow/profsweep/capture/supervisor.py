"""Once in each job: starts the tasks, stops them together and in time, and writes capture.json."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from argparse import Namespace
from dataclasses import asdict
from pathlib import Path
from typing import Any

from profsweep.capture import credentials, environment, processes, profilers, verdict
from profsweep.capture.collector import Collector
from profsweep.capture.control import COMPLETE, DEADLINE, FAILURE, SIGNAL, CaptureError, Control, Plan, Report
from profsweep.probe.protocol import write_json

FILE = "capture.json"
FORMAT_VERSION = 1
# Slurm kills a job 30 s after its SIGTERM, unless the site says otherwise.
_SIGNAL_SECONDS = 15
_COMMAND_SECONDS = 120
_OUTPUT_SCAN_BYTES = 64 << 20


def reserve_seconds(limit: float) -> float:
    """The end of the time limit that is kept for writing reports."""
    return min(max(limit / 10, 25), 300, limit / 2)


def _read_only(reports: list[Report]) -> dict[str, Any]:
    """The files that no rank wrote. Those of the study are named from its folder, which may be moved."""
    written = {path for report in reports for path, entry in report.files.items() if entry is None}
    files = {path: entry for report in reports for path, entry in report.files.items() if path not in written}
    study = os.path.join(os.getcwd(), "")
    return {path[len(study) :] if path.startswith(study) else path: entry for path, entry in files.items()}


class Supervisor:
    def __init__(self, args: Namespace) -> None:
        self._args = args
        self._plan = Plan(args.ranks, args.scratch, args.secret, args.not_secret)
        self._control = Control(args.out)
        self._interrupted = processes.Interruption()
        self._secrets = credentials.find_secrets(os.environ, args.secret, args.not_secret)
        self._collector: Collector | None = None
        self._completed = 0.0
        self._job = verdict.Job(
            args.out / "raw", profilers.load(args.profiler), args.ranks, args.minutes, args.or_ranks
        )

        limit = 60 * args.minutes if args.minutes else float("inf")
        left = limit - args.elapsed
        # Slurm 23.02 and later say when the job ends. In a shared allocation that may be sooner than our limit.
        if os.environ.get("SLURM_JOB_END_TIME", "").isdigit():
            left = min(left, int(os.environ["SLURM_JOB_END_TIME"]) - time.time())
        self._reserve = reserve_seconds(limit)
        self._end = time.monotonic() + left
        self._plan.started_unix, self._plan.stop_by_unix = (
            time.time() - args.elapsed,
            time.time() + left - self._reserve,
        )
        self._plan.save_by_unix = time.time() + left - self._reserve / 2

    def run(self) -> int:
        args, job, started = self._args, self._job, time.monotonic()
        (args.out / "output").mkdir(parents=True, exist_ok=True)
        (args.out / FILE).unlink(missing_ok=True)
        self._control.create(self._plan)
        warnings = []
        try:
            for command in args.before:
                if not self._shell(command):
                    raise CaptureError(f"The site's command before the capture failed: {command}")
            self._supervise(processes.Child(args.command, os.environ))
            self._again_if_short()
        except CaptureError as error:
            job.error = str(error)
        finally:
            processes.kill_descendants()
            for command in args.after:
                if not self._shell(command):
                    warnings.append(f"The site's command after the capture failed: {command}")
        job.reports = self._control.reports()
        if self._find_collector():
            assert self._collector
            self._collector.collect()
        self._control.remove()
        result = verdict.decide(job)
        self._write(result, warnings, time.monotonic() - started)
        print(credentials.redact(f"profsweep: {result.status}. {result.error}".strip(), self._secrets), flush=True)
        return 0 if result.status in ("ok", "partial") else 1

    def _supervise(self, child: processes.Child) -> None:
        job = self._job
        while child.poll() is None and not job.stop:
            job.reports = self._control.reports()
            job.stop = self._reason_to_stop()
            if not job.stop:
                time.sleep(self._plan.poll_seconds)
        if not job.stop:
            job.exit_code = child.poll()
            job.stop = SIGNAL if self._interrupted else self._control.stop_reason()
        job.signal = self._interrupted.signal
        # Also where the command has ended, for ranks on other nodes that outlive it.
        self._control.stop(job.stop or FAILURE)
        give_up = self._end - self._reserve / 5
        while child.poll() is None and time.monotonic() < give_up:
            if self._interrupted:
                give_up = min(give_up, time.monotonic() + _SIGNAL_SECONDS)
            time.sleep(0.02)

    def _again_if_short(self) -> None:
        """A tracer cannot go back, so a program that has ended before its window did is started once more."""
        job, plan = self._job, self._plan
        job.reports = self._control.reports()
        plan.window = verdict.shorter_window(job)
        if plan.window:
            print(
                "profsweep: the program ended before its window did. Its last steps are traced in a second run.",
                flush=True,
            )
            processes.kill_descendants()
            for name in ("raw", "probe", "samples"):
                shutil.rmtree(self._args.out / name, ignore_errors=True)
            job.stop, job.reports, plan.started_unix = "", [], time.time() - self._args.elapsed
            self._control = Control(self._args.out)
            self._control.create(plan)
            self._supervise(processes.Child(self._args.command, os.environ))

    def _reason_to_stop(self) -> str:
        if self._interrupted:
            return SIGNAL
        if verdict.has_failed(self._job):
            return FAILURE
        collector = self._find_collector()
        is_late = time.monotonic() > self._end - self._reserve
        if collector.settled() if collector else verdict.is_complete(self._job):
            self._completed = self._completed or time.monotonic()
            if is_late or time.monotonic() >= self._completed + verdict.inspection_seconds(self._job):
                return COMPLETE
        elif is_late:
            return DEADLINE
        return self._control.stop_reason()

    def _find_collector(self) -> Collector | None:
        pattern = next((report.collect for report in self._job.reports if report.collect), "")
        if pattern and not self._collector:
            self._collector = Collector(pattern, self._args.out, (self._control.folder / "plan").stat().st_mtime_ns)
        return self._collector

    def _shell(self, command: str) -> bool:
        try:
            return subprocess.run(["bash", "-c", command], timeout=_COMMAND_SECONDS).returncode == 0
        except subprocess.TimeoutExpired:
            return False

    def _write(self, result: verdict.Verdict, warnings: list[str], seconds: float) -> None:
        reports = self._job.reports
        versions = [found.get("versions", {}) for report in reports for found in report.processes]
        versions += [report.versions for report in reports]
        account: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            **asdict(result),
            "stopped_by": self._job.stop,
            "seconds": round(seconds, 2),
            "hosts": sorted({report.host for report in reports}) or [environment.host_name()],
            "versions": {name: version for found in versions for name, version in found.items()},
            "tools": {name: path for report in reports for name, path in report.tools.items()},
            "hidden_variables": sorted({name for report in reports for name in report.hidden}),
            "leaked_secrets": [],
            "files": _read_only(reports),
        }
        account["warnings"] += warnings
        for where, names in self._find_leaks().items():
            if names:
                account["warnings"].append(credentials.leak_warning(names, where))
                account["leaked_secrets"] = sorted({*account["leaked_secrets"], *names})
        account["error"] = credentials.redact(result.error, self._secrets)
        account["warnings"] = [credentials.redact(warning, self._secrets) for warning in account["warnings"]]
        write_json(self._args.out / FILE, account)

    def _find_leaks(self) -> dict[str, list[str]]:
        """The quick scans. A profiler's report is scanned with the analysis, off the GPU."""
        needles, out = credentials.searchable(self._secrets), self._args.out
        kept = {"the profiler's report": sorted({name for report in self._job.reports for name in report.leaked})}
        if not needles:
            return kept
        in_output: set[str] = set()
        budget = _OUTPUT_SCAN_BYTES
        files: list[Path] = [file for file in (out / "output").rglob("*") if file.is_file()]
        for file in sorted(files, key=os.path.getsize):
            budget -= file.stat().st_size
            if budget > 0:
                in_output.update(credentials.scan(file, needles))
        command = os.fsencode(" ".join(self._args.command))
        return {
            **kept,
            "the program's output, and is blotted out in job.log": credentials.scan(out / "job.log", needles, True),
            "a file in output/": sorted(in_output),
            "the command line": [name for name, value in needles.items() if value in command],
        }
