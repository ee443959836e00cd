"""A task that runs the program under its profiler, stops it when told, and moves the files into place."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from profsweep.capture import credentials, environment, page_cache, processes, profilers, sandboxed_task, scratch
from profsweep.capture.control import ALL_HALTING, COMPLETE, DEADLINE, SIGNAL, CaptureError, Control, Report
from profsweep.capture.probes import Probes
from profsweep.capture.sampler import Sampler
from profsweep.capture.steering import steering_of
from profsweep.capture.verdict import CANNOT_ATTACH, PROFILER_FAILED, distinct, without_steps
from profsweep.probe import protocol
from profsweep.probe.job import FIXED, SECONDS, TAKE_TURNS, Job, Task

# For a profiler to write its report. The supervisor cuts this short at the time limit.
_REPORT_SECONDS = 1800
_CHECK_SECONDS = 5
# For the other tasks to hear of the stop. One of them may have died.
_OTHERS_SECONDS = 30
# Now and then nsys loses its background process as it starts. Among many ranks, that would fail many runs.
_PROFILER_STARTS = 3


class ProgramTask:
    def __init__(self, out: Path, job: Job, command: list[str], is_adopted: bool) -> None:
        self._out, self._job, self._command = out, job, command
        self._control = Control(out)
        self._rank_variables = protocol.launcher_variables(job.launcher, os.environ)
        self._rank = int(self._rank_variables.get("RANK", 0))
        steps_wanted = job.steps.recorded if job.kind == FIXED else None
        self._report = Report(environment.host_name(), self._rank, is_adopted, steps_wanted)
        self._published: dict[int, dict[str, Any]] = {}
        self._unreached: set[int] = set()
        self._looping_since = 0.0
        self._read_before_steps_mb: float | None = None

    def run(self) -> int:
        report, self._interrupted = self._report, processes.Interruption()
        self._carry_out()
        if not report.adopted:
            return 0  # the supervisor judges; a failure here would only make srun kill tasks that are still saving
        if report.exit_code is None:
            # When one rank ends, a launcher kills the others, which may still be saving.
            processes.wait_until(lambda: self._interrupted or not self._control.folder.is_dir(), _REPORT_SECONDS, 0.1)
        return report.exit_code or 0

    def _carry_out(self) -> None:
        report, entered = self._report, sandboxed_task.Entered.load()
        report.warnings = entered.warnings
        self._send()
        folder = None
        try:
            sandboxed_task.check_inside(self._job)
            folder = scratch.make(entered.scratch or self._job.scratch, report.warnings)
            self._capture(folder)
        except CaptureError as error:
            report.error = str(error)
        except OSError as error:
            report.error = f"The capture could not be saved on {report.host}: {error}. Free some space there."
        finally:
            self._end_processes()
            if folder:
                shutil.rmtree(folder, ignore_errors=True)
        report.finished = True
        self._send()

    def _send(self) -> None:
        self._control.send(self._report)

    def _end_processes(self) -> None:
        processes.kill_descendants()

    def _capture(self, folder: Path) -> None:
        job, report = self._job, self._report
        profiler = self._profiler = self._make_profiler(folder)
        command, variables = self._prepare(folder)
        seconds = job.capture.sample_seconds
        self._sampler = Sampler(self._out / "samples", self._control, self._sampled, seconds, profiler.owns)

        try:
            child, reason = self._run_program(command, variables)
        finally:
            self._sampler.stop()
        if reason:
            self._stop(child, reason)
        else:
            report.exit_code = child.poll()
        self._end_processes()
        self._relay()
        self._save(folder)

    def _run_program(self, command: list[str], variables: dict[str, str]) -> tuple[processes.Child, str]:
        """Until it ends, or must be stopped for the reason that is returned."""
        job, profiler = self._job, self._profiler
        for _ in range(_PROFILER_STARTS):
            self._steering = steering_of(job.kind)(job, self._control, self._probes, profiler, self._report)
            child = self._start(command, variables)
            self._checked = time.monotonic()
            reason = self._watch(child)
            if reason or profiler.has_started_program():
                return child, reason
            processes.kill_descendants()
            profiler.forget_start()
        raise CaptureError(PROFILER_FAILED)

    def _start(self, command: list[str], variables: dict[str, str]) -> processes.Child:
        child = processes.Child(command, variables)
        self._sampler.start()
        return child

    def _sampled(self) -> dict[int, int]:
        return {self._rank: 0}

    def _save(self, folder: Path) -> None:
        out, report, profiler = self._out, self._report, self._profiler
        if window := self._steering.conclude():
            protocol.write_json(out / protocol.WINDOW_FILE, {"format_version": protocol.FORMAT_VERSION, **window})
            if self._job.capture.skip_ahead and self._job.kind != TAKE_TURNS:  # its waits would bend a projection
                self._save_course()
        report.files = self._probes.files()
        report.warnings += self._sampler.warnings
        report.versions, report.tools = profiler.versions(), profiler.tools()
        if self._steering.times_unix:
            self._publish_clock_window()
        report.leaked = profiler.scrub(self._secrets(os.environ), self._secrets)
        report.warnings += profiler.publish(out / "raw")
        for trace in (folder / protocol.INSPECTION).glob("rank*.json"):
            profilers.put(trace, out / "probe" / f"{protocol.INSPECTION}.json.gz", profilers.compress)
        self._release_data()

    def _save_course(self) -> None:
        about = {"format_version": protocol.FORMAT_VERSION, "clock_to_unix_s": time.time() - time.monotonic()}
        protocol.write_json(self._out / protocol.COURSE_FILE, {**about, "entries": self._probes.entries_from(0)[0]})

    def _read_mb(self) -> float:
        return sum(use.read_mb for use in list(self._sampler.uses.values()))

    def _release_data(self) -> None:
        if self._read_before_steps_mb is not None:
            held = {file for use in self._sampler.uses.values() for file in use.held_files}
            page_cache.release(self._probes.take_data_files() | held, self._read_mb() - self._read_before_steps_mb)

    def _make_profiler(self, folder: Path) -> profilers.Profiler:
        job, tasks = self._job, int(self._rank_variables.get("WORLD_SIZE", 1))
        # Where the program starts its own ranks, each probe decides whether to trace.
        alone = job.launcher != "none" and not (job.launcher == "srun" and tasks < (job.ranks or 1))
        traced = not job.collect and (not alone or job.capture.traces(self._rank))
        return self._load_profiler(folder, traced, alone)

    def _load_profiler(
        self, folder: Path, traced: bool, alone: bool, search_path: str | None = None
    ) -> profilers.Profiler:
        job = self._job
        first = traced and self._control.claim(f"host-{self._report.host}")
        options = job.supervision.options if traced else []
        setup = profilers.Setup(folder, self._rank, alone, job.kind == SECONDS, options, first, self._out, search_path)
        return profilers.load(job.profiler if traced else "none")(setup)

    def _variables(self) -> dict[str, str]:
        job, is_adopted = self._job, self._report.adopted
        is_first = self._rank == 0 and not is_adopted
        variables = {**environment.for_program(self._out, job, self._control, is_first), **self._rank_variables}
        if is_adopted and "SLURM_NTASKS" in variables and job.launcher == "mpi":
            # Lightning believes Slurm's variables before MPI's, and these describe mpirun's daemon.
            variables.update(SLURM_PROCID=variables["RANK"], SLURM_LOCALID=variables.get("LOCAL_RANK", "0"))
        return variables

    def _prepare(self, folder: Path) -> tuple[list[str], dict[str, str]]:
        job, profiler, report, variables = self._job, self._profiler, self._report, self._variables()
        variables[protocol.FOLDER_VARIABLE] = str(folder)
        variables.pop(protocol.ADOPT_VARIABLE, None)
        command = environment.keep_probe(self._command)
        if not shutil.which(command[0]):
            reason = "it is not executable" if "/" in command[0] and os.path.exists(command[0]) else "it was not found"
            raise CaptureError(processes.cannot_start(command[0], reason))
        if profiler.records_environment:
            report.hidden = sorted(self._secrets(os.environ))
            command, variables = credentials.hide(report.hidden, command, variables, folder, job.kind == SECONDS)
        job.task = Task(os.getpid(), profiler.tracer, profiler.tracer_options(), profiler.needs_exit, report.hidden)
        self._probes = Probes(folder, job)
        return profiler.wrap(command, variables)

    def _secrets(self, variables: Mapping[str, str]) -> dict[str, str]:
        return credentials.find_secrets(variables, self._job.capture.secrets, self._job.capture.not_secrets)

    def _watch(self, child: processes.Child) -> str:
        """Returns why the program must be stopped, or nothing if it ended by itself."""
        while True:
            ended = child.poll() is not None
            reason = self._control.stop_reason() or (SIGNAL if self._interrupted else "")
            if reason or ended:
                return reason
            self._relay()
            self._check_profiler()
            self._follow()
            if self._steering.wants_data_released():
                self._release_data()
            self._send()
            time.sleep(self._job.poll_seconds)

    def _follow(self) -> None:
        self._steering.steer()
        if self._is_time_to_check():
            self._check_reach()
            self._check_steps()

    def _is_time_to_check(self) -> bool:
        """An endless program with no probe in it, or with no steps, would hold its GPUs until the time limit."""
        job, now = self._job, time.monotonic()
        if job.kind == SECONDS or job.collect or now < self._checked + _CHECK_SECONDS:
            return False
        self._checked = now
        return True

    def _check_reach(self) -> None:
        earlier, self._unreached = self._unreached, self._probes.out_of_reach()
        if earlier & self._unreached:
            raise CaptureError(CANNOT_ATTACH)

    def _check_steps(self) -> None:
        job, now = self._job, self._checked
        limit = job.capture.stepless_seconds
        lacks_steps = self._profiler.needs_steps and not (job.steps.marker or self._probes.ranks())
        if limit and lacks_steps and (loop := self._probes.look()):
            self._looping_since = self._looping_since or now
            if now - self._looping_since >= limit:
                raise CaptureError(without_steps(loop["place"], loop["markers"], limit))

    def _stop(self, child: processes.Child, reason: str) -> None:
        probes, profiler = self._probes, self._profiler
        self._relay()
        if reason != COMPLETE:
            self._report.stack = probes.current_line()
        if reason == DEADLINE:
            self._end_steps_together()
        if reason in (COMPLETE, DEADLINE):
            self._order_halt_together()
        probes.halt(_REPORT_SECONDS, self._check_profiler)
        self._relay()
        self._send()
        if child.poll() is None:
            profiler.stop()
        if not probes.records:
            # A training program gets no SIGTERM, which it may answer with a checkpoint or a requeue. Others do.
            processes.terminate([process for process in processes.descendants() if not profiler.owns(process)], 3)
        processes.kill_descendants(profiler.owns)
        # DLProf can take many minutes over its reports, long after nsys has saved the trace.
        patience = self._job.supervision.save_by_unix - time.time() if profiler.aggregates else _REPORT_SECONDS

        def has_ended() -> bool:
            profiler.check(awaited=True)
            return child.poll() is not None

        processes.wait_until(has_ended, patience)

    def _order_halt_together(self) -> None:
        """A rank that lost its peer before it had the order would raise an error, and run its `finally` blocks."""
        job, control = self._job, self._control
        self._probes.order(protocol.HALT)
        self._report.is_halting = True
        self._send()

        def may_go_on() -> bool:
            return bool(control.shared(ALL_HALTING) or self._interrupted or not control.folder.is_dir())

        if any(record.get("world") != 1 for record in self._probes.ranks().values()):
            seconds = min(_OTHERS_SECONDS, (job.supervision.save_by_unix - time.time()) / 2)
            processes.wait_until(may_go_on, seconds, job.poll_seconds)

    def _end_steps_together(self) -> None:
        """A rank that is held within a step leaves the others' GPUs waiting for it, with their windows unsaved."""

        def all_closed() -> bool:
            self._relay()
            self._send()
            ranks = [process for report in self._control.reports() for process in report.processes]
            return len(ranks) < 2 or all(process["state"] != protocol.RECORDING for process in ranks)

        if not all_closed():
            self._probes.order(protocol.LAST)
            processes.wait_until(
                all_closed, (self._job.supervision.save_by_unix - time.time()) / 2, self._job.poll_seconds
            )

    def _check_profiler(self) -> None:
        self._profiler.check(awaited=any(record.get("in_tracer") for record in self._probes.records.values()))

    def _relay(self) -> None:
        """Copy what the probes have recorded to the run's folder, and sum it up for the supervisor."""
        probes, report = self._probes, self._report
        probes.refresh()
        report.attached = probes.attached
        if self._read_before_steps_mb is None and probes.ranks() and self._sampler.uses:
            self._read_before_steps_mb = self._read_mb()
        report.warnings = distinct([*report.warnings, *probes.gathered("warnings")])
        report.processes = []
        for rank, record in sorted(probes.ranks().items()):
            is_final = record["state"] in protocol.FINAL_STATES and not record.get("waits_after")
            if is_final and self._published.get(rank) is not record:
                self._publish(rank, record)
            brief = {
                key: value for key, value in record.items() if not isinstance(value, (list, dict)) or key == "versions"
            }
            report.processes.append({**brief, "rank": rank, "steps": len(record.get("steps", ()))})

    def _publish_clock_window(self) -> None:
        """With no steps, the window is still what the samples are read over."""
        record = self._published.get(self._rank, {})
        if "start_unix" not in record:
            start, end = [*self._steering.times_unix, time.time()][:2]
            self._publish(self._rank, {**record, "start_unix": start, "end_unix": end})

    def _publish(self, rank: int, record: dict[str, Any]) -> None:
        self._published[rank] = record
        if profilers.load(self._job.profiler).replays:
            return
        folder = self._out / "probe"
        folder.mkdir(exist_ok=True)
        about = {"format_version": protocol.FORMAT_VERSION, "rank": rank, "host": self._report.host}
        about.update(collected=bool(self._job.collect), lost=sorted(set(self._probes.gathered("lost"))))
        protocol.write_json(folder / f"rank{rank}.json", {**record, **about})
