"""The task in front of each Python that the script starts.

Which of them trains is not known beforehand. So the task counts for nothing until a process below it makes a step,
and its ranks are those that the probes then report. A Python that makes no step runs and ends as if it had no task.
"""

from __future__ import annotations

import fcntl
import os
import shlex
import signal
from pathlib import Path

from profsweep.capture import environment, processes, profilers
from profsweep.capture.control import CaptureError, Report
from profsweep.capture.script import containers, outputs
from profsweep.capture.task import ProgramTask
from profsweep.probe import protocol
from profsweep.probe.job import Job

# Above the numbers that scripts choose for themselves.
_DESCRIPTOR = 200


class PythonTask(ProgramTask):
    def __init__(self, out: Path, job: Job, command: list[str]) -> None:
        super().__init__(out, job, command, is_adopted=False)
        self._report.rank = None
        self._is_second = False
        """Another program has already made steps as the same rank."""
        self._child: processes.Child | None = None
        self._profiler_error: CaptureError | None = None
        self._profiler_log = self._control.folder / f"profiler.{os.urandom(6).hex()}"

    def run(self) -> int:
        os.environ[protocol.FOLDER_VARIABLE] = ""  # no task for a Python that this one starts as a helper
        outputs.note_errors(self._control)
        self._interrupted = processes.Interruption(by_parent=False)
        for number in (*processes.ENDING_SIGNALS, signal.SIGUSR1, signal.SIGUSR2):
            if signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._take_signal)
        self._carry_out()
        if self._trains or self._report.error or self._control.stop_reason():
            # Nothing after the training may run. The script is killed, and this process with it.
            processes.wait_until(lambda: self._interrupted or not self._control.folder.is_dir(), float("inf"), 0.1)
        code = self._report.exit_code
        return 128 + signal.SIGTERM if code is None else code

    @property
    def _trains(self) -> bool:
        return self._report.rank is not None

    def _take_signal(self, number: int, frame: object) -> None:
        """The script takes this process for its Python. Only the training is not left to decide how it ends."""
        child = None if self._report.finished else self._child
        if number in processes.ENDING_SIGNALS and (self._trains or not child):
            self._interrupted.signal = signal.Signals(number).name
        elif child:
            processes.send(self._probes.first_started() or [child.pid], number)

    def _send(self) -> None:
        if self._report.error:  # the profiler may have said why
            outputs.note(self._control, str(self._profiler_log), 0)
        if self._trains or self._report.error:
            super()._send()

    def _make_profiler(self, folder: Path) -> profilers.Profiler:
        """A Python may run before the script has loaded the profiler's module."""
        # The script may also have purged the module that job.sh has loaded, and a container has its own PATH.
        search_path = os.pathsep.join([os.environ.get("PATH", ""), *containers.profiler_folders(self._out, self._job)])
        try:
            return self._load_profiler(folder, not self._job.collect, alone=False, search_path=search_path)
        except CaptureError as error:
            self._profiler_error = error
            return self._load_profiler(folder, traced=False, alone=False)

    def _variables(self) -> dict[str, str]:
        """The script's own. The launcher's word is only for a program that cannot say which rank it is."""
        said = {f"PROFSWEEP_{name}": value for name, value in self._rank_variables.items() if "LOCAL" not in name}
        return {
            **os.environ,
            **environment.for_trackers(self._out, self._job),
            "PROFSWEEP_RUN_DIR": str(self._out / "output"),
            **said,
        }

    def _start(self, command: list[str], variables: dict[str, str]) -> processes.Child:
        if command == self._command:
            self._child = processes.Child(command, variables, dies_with_parent=True)
            return self._child
        # The script may read what the program prints, so the profiler around it prints elsewhere.
        own = [fcntl.fcntl(fd, fcntl.F_DUPFD, _DESCRIPTOR) for fd in (1, 2)]
        with self._profiler_log.open("wb") as log:
            variables = {**variables, protocol.OUTPUT_VARIABLE: f"{own[0]} {own[1]}"}
            self._child = processes.Child(command, variables, log, dies_with_parent=True)
        return self._child

    def _follow(self) -> None:
        if self._trains:
            self._sampler.start()
            self._steering.steer()
        if self._is_time_to_check():
            self._check_steps()

    def _sampled(self) -> dict[int, int]:
        return self._probes.pids()

    def _relay(self) -> None:
        self._probes.refresh()
        ranks = self._probes.ranks()
        if ranks and not self._trains and not self._is_second:
            self._begin_training(min(ranks), ranks[min(ranks)].get("world"))
        if self._trains:
            self._rank = self._report.rank = min(ranks)
            super()._relay()

    def _begin_training(self, rank: int, world: int | None) -> None:
        if self._profiler_error:
            raise self._profiler_error
        if self._control.claim(f"rank{rank}"):
            self._report.rank = rank
            outputs.note(self._control, str(self._profiler_log), 0)
        elif world is None:
            return  # it is known after a step
        elif world > 1:
            raise CaptureError(
                f"Two programs of the script made steps as rank {rank} of {world}. "
                "If it runs several trainings at once, keep one. Otherwise check the RANK that it gives them."
            )
        else:
            self._is_second = True
            self._control.send(
                Report(self._report.host, finished=True, warnings=[protocol.notice("several_trainings")])
            )

    def _save(self, folder: Path) -> None:
        if self._trains:
            if self._report.exit_code == 0:  # it may have been only a trial run before the training
                program = shlex.join(self._command[1:])[:200]
                self._report.warnings.append(protocol.notice("script_program_ended", program=program))
            self._profiler.renumber(self._rank)
            super()._save(folder)
        elif self._profiler.setup.first_on_host:
            self._control.release(f"host-{self._report.host}")

    def _end_processes(self) -> None:
        """What a Python has left running, such as a server, may be needed by the training."""
        if self._trains or self._report.exit_code is None:
            super()._end_processes()
