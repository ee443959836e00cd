"""A task that runs the program under its profiler, stops it when told, and moves the files into place."""

from __future__ import annotations

import os
import shutil
import tempfile
import time
from argparse import Namespace
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from profsweep.capture import credentials, environment, processes, profilers
from profsweep.capture.control import COMPLETE, DEADLINE, SIGNAL, CaptureError, Control, Report
from profsweep.capture.pilot import Pilot
from profsweep.capture.probes import Probes
from profsweep.capture.sampler import Sampler
from profsweep.capture.verdict import CANNOT_ATTACH, without_steps
from profsweep.probe import protocol

RECORD_VERSION = 1
# For a profiler to write its report. The supervisor cuts this short at the time limit.
_REPORT_SECONDS = 1800
_REACH_SECONDS = 5


class ProgramTask:
    def __init__(self, args: Namespace) -> None:
        self._args = args
        self._control = Control(args.out)
        self._plan = self._control.plan()
        if self._plan.window:
            args.window, (args.skip, args.record) = "steps", self._plan.window
        self._replays = profilers.load(args.profiler).replays
        if self._replays:
            args.trace_ranks, args.no_lines, args.no_inspection = (args.trace_ranks or [0])[:1], True, True
            args.sample_seconds = 0
        self._rank_variables = protocol.launcher_variables(args.launcher, os.environ)
        self._rank = int(self._rank_variables.get("RANK", 0))
        self._report = Report(
            environment.host_name(),
            self._rank,
            adopted=args.adopted,
            window=args.window,
            steps_wanted=args.record if args.window == "steps" else None,
            marker=args.marker,
            collect=args.collect,
            trace_ranks=args.trace_ranks,
        )
        self._published: dict[int, dict[str, Any]] = {}
        self._opened: float | None = None
        self._window_unix: list[float] = []
        self._unreached: set[int] = set()
        self._looping: list[float] = []

    def run(self) -> int:
        report, self._interrupted = self._report, processes.Interruption()
        self._control.send(report)
        folder = None
        try:
            folder = self._make_scratch()
            self._capture(folder)
        except CaptureError as error:
            report.error = str(error)
        except OSError as error:
            report.error = f"The capture could not be saved on {report.host}: {error}. Free some space there."
        finally:
            processes.kill_descendants()
            if folder:
                shutil.rmtree(folder, ignore_errors=True)
        report.finished = True
        self._control.send(report)
        if not report.adopted:
            return 0  # the supervisor judges; a failure here would only make srun kill tasks that are still saving
        if report.exit_code is None:
            # When one rank ends, a launcher kills the others, which may still be saving.
            processes.wait_until(lambda: self._interrupted or not self._control.folder.is_dir(), _REPORT_SECONDS, 0.1)
        return report.exit_code or 0

    def _make_scratch(self) -> Path:
        wanted = self._plan.scratch and os.path.expandvars(self._plan.scratch)
        if wanted:
            try:
                if "$" in wanted:
                    raise OSError(0, "a variable in it is not set")
                os.makedirs(wanted, exist_ok=True)
                return Path(tempfile.mkdtemp(prefix="profsweep-", dir=wanted)).absolute()
            except OSError as error:
                self._report.warnings.append(
                    f"The scratch folder {wanted} cannot be used ({error.strerror}), so {tempfile.gettempdir()} was."
                )
        return Path(tempfile.mkdtemp(prefix="profsweep-"))

    def _capture(self, folder: Path) -> None:
        args, report = self._args, self._report
        # Where the program starts its own ranks, each probe decides whether to trace.
        tasks = int(self._rank_variables.get("WORLD_SIZE", 1))
        alone = args.launcher != "none" and not (args.launcher == "srun" and tasks < (self._plan.ranks or 1))
        traced = not args.collect and (not alone or args.trace_ranks is None or self._rank in args.trace_ranks)
        first = traced and self._control.claim(f"host-{report.host}")
        setup = profilers.Setup(folder, self._rank, alone, args.window, args.option if traced else [], first, args.out)
        profiler = self._profiler = profilers.load(args.profiler if traced else "none")(setup)
        command, variables = self._prepare(folder)

        sampler = Sampler(args.out / "samples", self._control, self._rank, args.sample_seconds, profiler.owns)
        child = processes.Child(command, variables)
        self._started = self._reach_checked = time.monotonic()
        with sampler:
            reason = self._watch(child)
        if reason:
            self._stop(child, reason)
        else:
            report.exit_code = child.poll()
        processes.kill_descendants()
        self._relay()
        self._pilot.conclude(args.out)
        report.doubt, report.files = self._pilot.window.doubt if self._pilot.window else "", self._probes.files()
        report.warnings += sampler.warnings
        report.versions, report.tools = profiler.versions(), profiler.tools()
        if self._window_unix:
            self._publish_clock_window()
        report.leaked = profiler.scrub(self._secrets(os.environ), self._secrets)
        report.warnings += profiler.publish(args.out / "raw")
        for trace in (folder / protocol.INSPECTION).glob("rank*.json"):
            profilers.put(trace, args.out / "probe" / f"{protocol.INSPECTION}.json.gz", profilers.compress)

    def _prepare(self, folder: Path) -> tuple[list[str], dict[str, str]]:
        args, profiler = self._args, self._profiler
        variables = {**environment.for_program(args, self._control, self._rank), **self._rank_variables}
        if args.adopted and "SLURM_NTASKS" in variables and args.launcher == "mpi":
            # Lightning believes Slurm's variables before MPI's, and these describe mpirun's daemon.
            variables.update(SLURM_PROCID=variables["RANK"], SLURM_LOCALID=variables.get("LOCAL_RANK", "0"))
        variables[protocol.FOLDER_VARIABLE] = str(folder)
        variables.pop(protocol.ADOPT_VARIABLE, None)
        command = environment.keep_probe(args.command)
        if not shutil.which(command[0]):
            reason = "it is not executable" if "/" in command[0] and os.path.exists(command[0]) else "it was not found"
            raise CaptureError(processes.cannot_start(command[0], reason))
        if profiler.records_environment:
            hidden = self._report.hidden = sorted(self._secrets(os.environ))
            command, variables = credentials.hide(hidden, command, variables, folder, args.window == "seconds")
        is_trial = protocol.TRIAL_VARIABLE in os.environ
        settings = protocol.Settings(
            window=args.window,
            skip=args.skip,
            record=args.record,
            marker=args.marker,
            tracer=profiler.tracer,
            options=profiler.tracer_options(),
            trace_ranks=args.trace_ranks,
            apply=_remedies(args.apply),
            # Ranks end a window in seconds at different steps, so one that waited would block the others.
            hold=args.window != "seconds" and not args.collect,
            leave=profiler.needs_exit,
            track_edits=not args.no_tracking,
            divert_checkpoints=not args.real_checkpoints,
            lines=not (args.no_lines or args.collect or is_trial),
            inspect=profiler.can_wait and not (args.no_inspection or args.collect or is_trial),
            task_pid=os.getpid(),
            secrets=self._report.hidden,
        )
        self._probes = Probes(folder, settings)
        self._pilot = Pilot(self._control, self._plan, self._probes, args.window)
        return profiler.wrap(command, variables)

    def _secrets(self, variables: Mapping[str, str]) -> dict[str, str]:
        return credentials.find_secrets(variables, self._plan.secrets, self._plan.not_secrets)

    def _watch(self, child: processes.Child) -> str:
        """Returns why the program must be stopped, or nothing if it ended by itself."""
        while True:
            ended = child.poll() is not None
            reason = self._control.stop_reason() or (SIGNAL if self._interrupted else "")
            if reason or ended:
                return reason
            self._relay()
            self._check_profiler()
            if self._args.window == "seconds":
                self._follow_clock()
            elif not self._args.collect:
                self._check_reach()
            if self._args.window in (protocol.AUTO, protocol.SETTLE):
                self._pilot.steer()
                self._report.steps_wanted = self._pilot.steps_wanted
            self._control.send(self._report)
            time.sleep(self._plan.poll_seconds)

    def _follow_clock(self) -> None:
        args, probes, now = self._args, self._probes, time.monotonic()
        if self._report.clock_done:
            return
        if self._opened is None:
            if now >= self._started + args.delay and self._profiler.start(probes):
                self._opened = time.monotonic()
                self._window_unix, self._report.clock_opened = [time.time()], True
        elif now < self._opened + args.duration:
            probes.order(protocol.OPEN)
        elif probes.any_recording():
            # The step in progress may finish, unless it takes as long again as the window.
            probes.order(protocol.CLOSE if now < self._opened + 2 * args.duration + 1 else protocol.FINISH)
        else:
            self._window_unix.append(time.time())
            self._profiler.stop()
            self._report.clock_done = True

    def _check_reach(self) -> None:
        """An endless program with no probe in it, or with no steps, would hold its GPUs until the time limit."""
        if time.monotonic() > self._reach_checked + _REACH_SECONDS:
            earlier, self._unreached = self._unreached, self._probes.out_of_reach()
            self._reach_checked = time.monotonic()
            if earlier & self._unreached:
                raise CaptureError(CANNOT_ATTACH)
            args = self._args
            if args.stepless_seconds and self._profiler.needs_steps and not (args.marker or self._probes.ranks()):
                loop = self._probes.look()
                self._looping += [self._reach_checked] * bool(loop)
                if loop and self._reach_checked - self._looping[0] >= args.stepless_seconds:
                    raise CaptureError(without_steps(loop["place"], loop["markers"], args.stepless_seconds))

    def _stop(self, child: processes.Child, reason: str) -> None:
        probes, profiler = self._probes, self._profiler
        self._relay()
        if reason != COMPLETE:
            self._report.stack = probes.whereabouts()
        if reason == DEADLINE:
            self._end_steps_together()
        probes.halt(_REPORT_SECONDS, self._check_profiler)
        self._relay()
        self._control.send(self._report)
        if child.poll() is None:
            profiler.stop()
        if not probes.records:
            # A training program gets no SIGTERM, which it may answer with a checkpoint or a requeue. Others do.
            processes.terminate([process for process in processes.descendants() if not profiler.owns(process)], 3)
        processes.kill_descendants(profiler.owns)
        # DLProf can take many minutes over its reports, long after nsys has saved the trace.
        patience = self._plan.save_by_unix - time.time() if profiler.aggregates else _REPORT_SECONDS

        def has_ended() -> bool:
            profiler.check(awaited=True)
            return child.poll() is not None

        processes.wait_until(has_ended, patience)

    def _end_steps_together(self) -> None:
        """A rank that is held within a step leaves the others' GPUs waiting for it, with their windows unsaved."""

        def all_closed() -> bool:
            self._relay()
            self._control.send(self._report)
            ranks = [process for report in self._control.reports() for process in report.processes]
            return len(ranks) < 2 or all(process["state"] != protocol.RECORDING for process in ranks)

        if not all_closed():
            self._probes.order(protocol.LAST)
            processes.wait_until(all_closed, (self._plan.save_by_unix - time.time()) / 2, self._plan.poll_seconds)

    def _check_profiler(self) -> None:
        self._profiler.check(awaited=any(record.get("in_tracer") for record in self._probes.records.values()))

    def _relay(self) -> None:
        """Copy what the probes have recorded to the run's folder, and sum it up for the supervisor."""
        probes, report = self._probes, self._report
        probes.refresh()
        report.attached = probes.attached
        notes = (warning for record in probes.records.values() for warning in record["warnings"])
        report.warnings = list(dict.fromkeys((*report.warnings, *notes)))
        report.processes = []
        for rank, record in sorted(probes.ranks().items()):
            if record["state"] in protocol.FINAL_STATES and self._published.get(rank) is not record:
                self._publish(rank, record)
            brief = {
                key: value for key, value in record.items() if not isinstance(value, (list, dict)) or key == "versions"
            }
            report.processes.append({**brief, "rank": rank, "steps": len(record.get("steps", ()))})

    def _publish_clock_window(self) -> None:
        """With no steps, the window is still what the samples are read over."""
        record = self._published.get(self._rank, {})
        if "start_unix" not in record:
            start, end = [*self._window_unix, time.time()][:2]
            self._publish(self._rank, {**record, "start_unix": start, "end_unix": end})

    def _publish(self, rank: int, record: dict[str, Any]) -> None:
        self._published[rank] = record
        if self._replays:
            return
        folder = self._args.out / "probe"
        folder.mkdir(exist_ok=True)
        about = {"format_version": RECORD_VERSION, "rank": rank, "host": self._report.host}
        protocol.write_json(folder / f"rank{rank}.json", {**record, **about, "collected": bool(self._args.collect)})


def _remedies(words: list[str]) -> dict[str, Any]:
    """`false` leaves the program as it is."""
    pairs = (word.split("=") for word in words)
    return {name: int(text) if text.isdigit() else text == "true" or text for name, text in pairs if text != "false"}
