"""Once in each job: starts the tasks, stops them together and in time, and writes capture.json."""

from __future__ import annotations

import os
import shutil
import subprocess
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any

from profsweep.capture import credentials, environment, job_limit, kinds, processes, profilers, verdict
from profsweep.capture.collector import Collector
from profsweep.capture.control import ALL_HALTING, COMPLETE, DEADLINE, FAILURE, SIGNAL, CaptureError, Control, Report
from profsweep.capture.sandbox import closing, layer
from profsweep.capture.sandbox.writes import DIVERTED, Write
from profsweep.capture.script import outputs
from profsweep.probe import job as job_file
from profsweep.probe.protocol import FORMAT_VERSION, STUDY_VARIABLE, Notice, file_digest, notice, read_json, write_json

FILE = "capture.json"
# Slurm kills a job 30 s after its SIGTERM, unless the site says otherwise.
_SIGNAL_SECONDS = 15
_COMMAND_SECONDS = 120
FULL_DISK_BYTES = 1 << 20
_FULL_DISK = (
    "The disk that holds the results was full. It needs room for all that the program writes in a run, such as its "
    "checkpoints. Free some space, or choose another folder with `-o`."
)
_OUTPUT_SCAN_BYTES = 64 << 20


def reserve_seconds(limit: float) -> float:
    """The end of the time limit that is kept for writing reports."""
    return min(max(limit / 10, 25), 300, limit / 2)


def _read_only(reports: list[Report], diverted: list[Write], study: str) -> dict[str, Any]:
    """The files that no rank wrote. Those of the study are named from its folder, which may be moved."""
    written = {path for report in reports for path, entry in report.files.items() if entry is None}
    files = {path: entry for report in reports for path, entry in report.files.items() if path not in written}
    # Where the set-up has made or edited a file, it is the real one whose edit makes the capture stale.
    changed = {row.path for row in diverted}
    for path in [path for path in files if os.path.realpath(path) in changed]:
        del files[path]
        if os.path.isfile(path):
            files[path] = [file_digest(path), os.path.getmtime(path)]
    study = os.path.join(study, "")
    return {path[len(study) :] if path.startswith(study) else path: entry for path, entry in files.items()}


class Supervisor:
    def __init__(self, out: Path, command: list[str], options: list[str], elapsed_s: float) -> None:
        self._out, self._command, self._elapsed_s = out, command, elapsed_s
        job = self._job = job_file.Job.from_json(read_json(out / job_file.FILE))
        self._standing = verdict.Standing(job, out / "raw", profilers.load(job.profiler))
        kinds.adapt(job, self._standing.profiler)
        self._control = Control(out)
        self._interrupted = processes.Interruption()
        self._secrets = credentials.find_secrets(os.environ, job.capture.secrets, job.capture.not_secrets)
        self._collector: Collector | None = None
        self._completed = 0.0

        limit = 60 * job.minutes if job.minutes else float("inf")
        left = limit - elapsed_s
        # Slurm 23.02 and later say when the job ends. In a shared allocation that may be sooner than our limit.
        if os.environ.get("SLURM_JOB_END_TIME", "").isdigit():
            left = min(left, int(os.environ["SLURM_JOB_END_TIME"]) - time.time())
        self._reserve = reserve_seconds(limit)
        self._end = time.monotonic() + left
        job.supervision.options = options
        job.supervision.study = os.environ.get(STUDY_VARIABLE) or os.getcwd()
        job.supervision.profiler_file = self._standing.profiler.locate(options)
        job.supervision.state_folder = str(self._control.state)
        job.supervision.slurm_job = os.environ.get("SLURM_JOB_ID", "")
        job.supervision.started_unix = time.time() - elapsed_s
        job.supervision.stop_by_unix = time.time() + left - self._reserve
        job.supervision.save_by_unix = time.time() + left - self._reserve / 2

    def run(self) -> int:
        job, out, standing, started = self._job, self._out, self._standing, time.monotonic()
        (out / "output").mkdir(parents=True, exist_ok=True)
        (out / FILE).unlink(missing_ok=True)
        self._control.create(job)
        if job.collect:
            self._collector = Collector(job.collect, out, (self._control.folder / job_file.FILE).stat().st_mtime_ns)
        warnings: list[Notice] = []
        try:
            for command in job.before:
                if not self._shell(command):
                    raise CaptureError(f"The site's command before the capture failed: {command}")
            may_start_again = job.kind == job_file.AUTO_TRACED
            if may_start_again and job.capture.divert_checkpoints:
                may_start_again = layer.take_snapshot(out)
            self._supervise(processes.Child(self._command, os.environ))
            if may_start_again:
                self._again_if_short()
        except CaptureError as error:
            standing.error = str(error)
        finally:
            processes.kill_descendants()
            for command in job.after:
                if not self._shell(command):
                    warnings.append(notice("after_failed", command=command))
        standing.reports = self._control.reports()
        if self._collector:
            self._collector.collect()
        outputs.repeat(self._control)
        self._control.remove()
        is_full = shutil.disk_usage(out).free < FULL_DISK_BYTES  # asked before the layer makes room
        rows = closing.close(out)
        diverted = [row for row in rows if row.outcome == DIVERTED]
        result = verdict.decide(standing)
        if is_full and result.status not in ("ok", "partial"):
            result = verdict.Verdict("failed", _FULL_DISK)
        warnings += closing.leftover_notices(rows)
        began = [process["began_unix"] for process in standing.processes.values() if "began_unix" in process]
        warnings += closing.cache_notices(diverted, job.supervision.started_unix, max(began, default=time.time()))
        self._write(result, warnings, diverted, time.monotonic() - started)
        print(credentials.redact(f"profsweep: {result.status}. {result.error}".strip(), self._secrets), flush=True)
        return 0 if result.status in ("ok", "partial") else 1

    def _supervise(self, child: processes.Child) -> None:
        standing = self._standing
        while child.poll() is None and not standing.stop:
            standing.reports = self._control.reports()
            standing.stop = self._reason_to_stop()
            if not standing.stop:
                time.sleep(self._job.poll_seconds)
        if not standing.stop:
            standing.exit_code = child.poll()
            standing.stop = SIGNAL if self._interrupted else self._control.stop_reason()
        standing.signal = self._interrupted.signal
        # Also where the command has ended, for ranks on other nodes that outlive it.
        self._control.stop(standing.stop or FAILURE)
        give_up = self._end - self._reserve / 5
        are_halting = False
        while child.poll() is None and time.monotonic() < give_up:
            are_halting = are_halting or self._tell_if_all_halting()
            if self._interrupted:
                give_up = min(give_up, time.monotonic() + _SIGNAL_SECONDS)
            time.sleep(0.02)

    def _tell_if_all_halting(self) -> bool:
        """The tasks wait for this before they kill their ranks."""
        self._standing.reports = self._control.reports()
        if not all(report.is_halting or report.finished for report in self._standing.programs):
            return False
        with suppress(OSError):  # on a full disk they wait until their own limit
            self._control.share(ALL_HALTING, True)
        return True

    def _again_if_short(self) -> None:
        """A tracer cannot go back, so a program that has ended before its window did is started once more."""
        job, standing = self._job, self._standing
        standing.reports = self._control.reports()
        window = verdict.shorter_window(standing)
        if window is None:
            return
        print(
            "profsweep: the program ended before its window did. Its last steps are traced in a second run.", flush=True
        )
        processes.kill_descendants()
        for name in ("raw", "probe", "samples"):
            shutil.rmtree(self._out / name, ignore_errors=True)
        if job.capture.divert_checkpoints:
            layer.return_to_snapshot(self._out)  # or it would resume from its own checkpoint
        job.kind, job.supervision.started_unix = job_file.FIXED, time.time() - self._elapsed_s
        job.steps.skip, job.steps.record = window
        standing.stop, standing.reports = "", []
        self._control = Control(self._out)
        self._control.create(job)
        self._supervise(processes.Child(self._command, os.environ))

    def _reason_to_stop(self) -> str:
        if self._interrupted:
            return SIGNAL
        if verdict.has_failed(self._standing):
            return FAILURE
        is_late = time.monotonic() > self._end - self._reserve
        if self._collector.settled() if self._collector else verdict.is_complete(self._standing):
            self._completed = self._completed or time.monotonic()
            is_inspected = time.monotonic() >= self._completed + verdict.inspection_seconds(self._standing)
            if is_late or (is_inspected and not verdict.looks_ahead(self._standing)):
                return COMPLETE
        elif is_late:
            return DEADLINE
        return self._control.stop_reason()

    def _shell(self, command: str) -> bool:
        try:
            return subprocess.run(["bash", "-c", command], timeout=_COMMAND_SECONDS).returncode == 0
        except subprocess.TimeoutExpired:
            return False

    def _write(self, result: verdict.Verdict, warnings: list[Notice], diverted: list[Write], seconds: float) -> None:
        reports = self._standing.reports
        versions = [found.get("versions", {}) for report in reports for found in report.processes]
        versions += [report.versions for report in reports]
        account: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            **asdict(result),
            "stopped_by": self._standing.stop,
            "seconds": round(seconds, 2),
            "hosts": sorted({report.host for report in reports}) or [environment.host_name()],
            "versions": {name: version for found in versions for name, version in found.items()},
            "tools": {name: path for report in reports for name, path in report.tools.items()},
            "hidden_variables": sorted({name for report in reports for name in report.hidden}),
            "files": _read_only(reports, diverted, self._job.supervision.study),
        }
        if limit := job_limit.longest_job():
            account["job_limit"] = limit
        if self._job.capture.divert_checkpoints:
            count = sum(row.is_of_files for row in diverted)
            account["sandbox"] = {"diverted_files": count, "file_system": closing.file_system(self._out)}
        leaks = [leak for leak in self._find_leaks() if leak["figures"]["names"]]
        account["leaked_secrets"] = sorted({name for leak in leaks for name in leak["figures"]["names"]})
        account["error"] = credentials.redact(result.error, self._secrets)
        warnings = [*result.warnings, *warnings, *leaks]
        account["warnings"] = [credentials.redact_notice(warning, self._secrets) for warning in warnings]
        write_json(self._out / FILE, account)

    def _find_leaks(self) -> list[Notice]:
        """The quick scans. A profiler's report is scanned with the analysis, off the GPU."""
        needles, out = credentials.searchable(self._secrets), self._out
        kept = sorted({name for report in self._standing.reports for name in report.leaked})
        leaks = [notice("leak_in_report", names=kept)]
        if not needles:
            return leaks
        in_output: set[str] = set()
        budget = _OUTPUT_SCAN_BYTES
        files: list[Path] = [file for file in (out / "output").rglob("*") if file.is_file()]
        for file in sorted(files, key=os.path.getsize):
            budget -= file.stat().st_size
            if budget > 0:
                in_output.update(credentials.scan(file, needles))
        command = os.fsencode(" ".join(self._command))
        return [
            *leaks,
            notice("leak_in_log", names=credentials.scan(out / "job.log", needles, True)),
            notice("leak_in_output", names=sorted(in_output)),
            notice("leak_in_command", names=sorted(name for name, value in needles.items() if value in command)),
        ]
