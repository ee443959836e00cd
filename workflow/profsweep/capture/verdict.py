"""What the tasks' reports add up to: whether the job may stop, and how it ended."""

from __future__ import annotations

import signal
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from profsweep.capture.control import DEADLINE, SIGNAL, Report
from profsweep.capture.profilers import Profiler
from profsweep.probe import protocol

CANNOT_ATTACH = (
    "The probe could not attach to the program, so no step was seen. It needs Python 3.8 or later, started without "
    "-I, -E or -S, and with PYTHONPATH kept. "
    "For other programs, set `steps: {delay: 5, duration: 30}`."
)
_NAME_THE_STEP = "For inference or a hand-written loop, set `steps.marker` to the module:function that makes one step."
_MORE_TIME = "Raise `resources.minutes`, or record fewer steps."


@dataclass
class Job:
    raw: Path
    profiler: type[Profiler]
    ranks: int | None
    minutes: float | None
    or_ranks: int | None = None
    """A world size that is also right: that of a program which starts a rank for each GPU itself."""
    reports: list[Report] = field(default_factory=list)
    stop: str = ""
    signal: str = ""
    exit_code: int | None = None
    """That of the tasks' launcher, if it ended by itself."""
    error: str = ""

    @property
    def processes(self) -> dict[int, dict[str, Any]]:
        return {process["rank"]: process for report in self.reports for process in report.processes}

    @property
    def programs(self) -> list[Report]:
        return sorted((report for report in self.reports if report.rank is not None), key=lambda task: task.rank or 0)

    @property
    def worlds(self) -> set[int]:
        return {process["world"] for process in self.processes.values() if process.get("world")}

    @property
    def expected(self) -> int:
        return max(self.worlds) if self.worlds else self.ranks or 1


@dataclass
class Verdict:
    status: str
    error: str = ""
    log_may_explain: bool = False
    """The error is a symptom, and the log may hold the cause."""
    warnings: list[str] = field(default_factory=list)
    ranks: int | None = None
    exit_code: int | None = None


def without_steps(place: str, markers: list[str], seconds: float) -> str:
    choices = " or ".join(f'steps: {{marker: "{marker}"}}' for marker in markers[:3])
    remedy = (
        f"Otherwise say which call is one step, in config.yaml: {choices}"
        if markers
        else "Otherwise end that loop with profsweep.step()"
    )
    return (
        f"The program ran a model for {seconds:g} s in the loop at {place}, and no step was seen. "
        f"If training comes later, raise `capture.stepless_seconds`. {remedy}"
    )


def shorter_window(job: Job) -> list[int] | None:
    """The last steps of a program that ended before a tracer's automatic window did."""
    first, processes = job.programs[0] if job.programs else None, job.processes.values()
    if not (first and first.window == protocol.SETTLE and processes) or _failure(job):
        return None
    if all(process["state"] == protocol.DONE for process in processes) or job.stop == DEADLINE:
        return None
    made, wanted = min(process["steps_seen"] for process in processes), protocol.Settings.record
    return [max(made - wanted, min(protocol.Settings.skip, made // 2)), wanted]


def is_complete(job: Job) -> bool:
    states = {rank: process["state"] for rank, process in job.processes.items()}
    done = {rank for rank, state in states.items() if state == protocol.DONE}
    # A program that has ended does not keep the others waiting, but alone it is no reason to stop a script.
    over = done | {rank for rank, state in states.items() if state == protocol.ENDED}
    if any(report.window == "seconds" for report in job.programs):
        clocked = [report for report in job.programs if report.clock_done]
        if any(not report.clock_done and not report.finished for report in job.programs):
            return False
        done = {
            rank for report in clocked for rank in (report.rank or 0, *(found["rank"] for found in report.processes))
        }
        over |= done
        # With no step, ranks that the program started itself are not seen.
        if clocked and not any(report.adopted for report in clocked) and len(job.reports) == 1:
            return True
    return bool(done) and len(over) >= job.expected


def inspection_seconds(job: Job) -> float:
    """How long to wait for the steps that rank 0 makes after its window."""
    first = job.processes.get(0, {})
    return 60 + 10 * protocol.INSPECTED_STEPS * (first.get("last_step_s") or 0) if first.get("inspecting") else 0


def has_failed(job: Job) -> bool:
    # A launcher deals with its own ranks' exits.
    return bool(_known_error(job)) or any(report.exit_code and not report.adopted for report in job.reports)


def decide(job: Job) -> Verdict:
    verdict = _failure(job) or _result(job)
    notes = [warning for report in job.reports for warning in report.warnings]
    if verdict.status == "ok" and ((crash := _crash(job)) or inspection_seconds(job)):
        notes.append(
            f"{crash.error if crash else 'The program was stopped.'} That was after its window, in the steps that time "
            "its modules. See job.log; `capture.inspect: false` leaves those out."
        )
    if job.or_ranks in job.worlds:
        notes.append(
            f"The program started {job.or_ranks} ranks itself, but `ranks` in the config is {job.ranks}. "
            f"If `samples_per_step` uses it, set `resources.tasks_per_node: {job.or_ranks}`."
        )
    verdict.warnings = list(dict.fromkeys(verdict.warnings + notes))
    verdict.ranks = max(job.worlds, default=len({report.rank for report in job.programs}) or None)
    return verdict


def _known_error(job: Job) -> str:
    errors = [job.error, *(report.error for report in job.reports)]
    errors += [process.get("error", "") for process in job.processes.values()]
    wrong = job.worlds - {job.ranks, job.or_ranks} if job.ranks else set()
    if wrong:
        errors.append(
            f"The program ran with a world size of {min(wrong)}, but the run asked for {job.ranks}. "
            "Make `resources` (nodes, and gpus or tasks_per_node) match the program's own settings, or choose the "
            "`launcher` that it expects: srun starts a task for each GPU, and torchrun one for each node."
        )
    return next(filter(None, errors), "")


def _failure(job: Job) -> Verdict | None:
    if job.stop == SIGNAL:
        how = f" by {job.signal}" if job.signal else ""
        return Verdict("failed", f"The job was cancelled{how} before the capture was complete. Run it again.", True)
    error = _known_error(job)
    if error:
        return Verdict("failed", error)
    done = [process for process in job.processes.values() if process["state"] == protocol.DONE]
    is_saved = len(done) >= job.expected and any(process.get("ran_on") for process in done)
    if not is_saved and (crash := _crash(job)):
        return crash
    if job.stop == DEADLINE:
        return _out_of_time(job)
    if not job.reports or not all(report.finished for report in job.reports):
        return Verdict("failed", f"A task ended without saving its capture{_progress(job)}.", True)
    if not job.programs:
        return Verdict("failed", f"The launcher started no rank that could be profiled. {CANNOT_ATTACH}", True)
    return None


def _crash(job: Job) -> Verdict | None:
    raised = [process["exception"] for process in job.processes.values() if "exception" in process]
    codes = [report.exit_code for report in job.reports if not report.adopted] + [job.exit_code]
    if code := next(filter(None, codes), None):
        return Verdict("failed", f"The program {_ending(code)}{_progress(job)}.", True, exit_code=code)
    return Verdict("failed", f"The program ended with {raised[0]}{_progress(job)}.", True) if raised else None


def _ending(code: int) -> str:
    names = {128 + number.value: number.name for number in signal.Signals}
    if code not in names:
        return f"ended with exit status {code}"
    hint = ", which often means that the host ran out of memory," if names[code] == "SIGKILL" else ""
    return f"was killed by {names[code]}{hint}"


def _progress(job: Job) -> str:
    final = [process["steps_seen"] for process in job.processes.values() if process["state"] in protocol.FINAL_STATES]
    return f" after {_steps(min(final))}" if final else ""


def _steps(count: int) -> str:
    return f"{count} step{'' if count == 1 else 's'}"


def _out_of_time(job: Job) -> Verdict | None:
    """None if the program was only slow, and recorded something."""
    limit = f"the time limit of {job.minutes:g} min" if job.minutes else "the time limit"
    places = [f"rank {report.rank} was at {report.stack}" for report in job.programs if report.stack]
    where = f" At the end, {'; '.join(places[:4])}." if places else ""
    processes = list(job.processes.values())
    if not job.programs:
        error = f"The launcher started no rank that could be profiled within {limit}. {CANNOT_ATTACH}"
    elif any(map(_is_stalled, processes)):
        error = f"The program hung{_progress(job)} and was stopped just before {limit}.{where} See job.log."
    elif any(report.collect for report in job.programs):
        error = f"The program wrote no trace that matches `torch.collect` within {limit}. Check the pattern."
    elif any(report.window == "seconds" for report in job.programs):
        error = f"The window did not end within {limit}. Raise `resources.minutes`, or shorten the window."
    elif not processes:
        attached = any(report.attached for report in job.programs)
        advice = f"If the program is slow to start, raise `resources.minutes`. {_step_advice(job)}"
        error = f"No step was seen within {limit}. {advice if attached else CANNOT_ATTACH}"
    elif len(processes) < job.expected:
        error = f"Only {len(processes)} of {job.expected} ranks made a step within {limit}.{where} See job.log."
    elif not all(process["steps"] for process in processes) or _missing_files(job):
        error = f"The program reached {limit}{_progress(job)}, before a step was recorded. {_MORE_TIME}"
    else:
        return None
    return Verdict("timeout", error, True)


def _is_stalled(process: dict[str, Any]) -> bool:
    if process["state"] != protocol.CUT:
        # It did not answer, so it is stuck outside Python; unless it was still writing its trace.
        return process["state"] not in protocol.FINAL_STATES and not process.get("busy")
    return bool(process.get("since_step_s", 0) > max(10 * (process.get("last_step_s") or 3), 2))


def _step_advice(job: Job) -> str:
    marker = job.programs[0].marker
    return f"`steps.marker` is {marker}, which was never called: check its spelling." if marker else _NAME_THE_STEP


def _result(job: Job) -> Verdict:
    first = job.programs[0]
    if first.collect:
        if job.raw.is_dir() and any(job.raw.iterdir()):
            return Verdict("ok")
        return Verdict("failed", f"The program wrote no file that matches `torch.collect` ({first.collect}).", True)
    if first.window == "seconds":
        verdict = _result_in_seconds(job)
    elif job.profiler.needs_steps or any(process["steps"] for process in job.processes.values()):
        verdict = _result_in_steps(job)
    else:
        verdict = Verdict("ok")
    if verdict.status == "failed":
        return verdict
    if first.trace_ranks is not None and min(first.trace_ranks) >= job.expected and job.profiler.artefact:
        return Verdict("failed", f"`capture.trace_ranks` names no rank of this run, which has {job.expected}.")
    missing = _missing_files(job)
    if missing:
        error = f"The profiler wrote no report for rank {', '.join(map(str, missing))}. {job.profiler.artefact_advice}"
        return Verdict("failed", error.strip(), True)
    return verdict


def _result_in_steps(job: Job) -> Verdict:
    first, processes = job.programs[0], list(job.processes.values())
    if not any(report.attached for report in job.programs):
        return Verdict("failed", CANNOT_ATTACH, True)
    if not processes:
        return Verdict("failed", f"The program ended and no step was seen. {_step_advice(job)}", True)
    if any(process["state"] not in protocol.FINAL_STATES for process in processes):
        return Verdict("failed", "The program was killed or left through os._exit before its window was saved.", True)
    if len(processes) < job.expected:
        return Verdict("failed", f"Only {len(processes)} of {job.expected} ranks made a step. See job.log.", True)
    recorded = min(process["steps"] for process in processes)
    if not recorded:
        error = f"The program ended{_progress(job)}, before any was recorded. Lower `steps.skip`, or run it for longer."
        return Verdict("failed", error, True)
    of_wanted = f"{recorded} of {_steps(first.steps_wanted)}" if first.steps_wanted else _steps(recorded)
    if job.stop == DEADLINE:
        return Verdict("partial", warnings=[f"The time limit came after {of_wanted} had been recorded. {_MORE_TIME}"])
    if first.steps_wanted and recorded < first.steps_wanted:
        return Verdict("partial", warnings=[f"The program ended after {of_wanted} had been recorded."])
    if first.doubt and any(process["state"] == protocol.ENDED for process in processes):
        return Verdict("partial", warnings=[f"The program ended{_progress(job)}, before it had settled."])
    return Verdict("ok")


def _result_in_seconds(job: Job) -> Verdict:
    opened = {report.rank for report in job.programs if report.clock_opened}
    if not opened:
        remedy = "Lower `steps.delay`." + (
            " Profiler `torch` needs a PyTorch program." * (job.profiler.tracer == "pytorch")
        )
        return Verdict("failed", f"The program ended before its window began. {remedy}", True)
    warnings = []
    if not any(process["steps"] for process in job.processes.values()):
        warnings.append("No whole step was seen in the window, so there are no figures per step.")
    if not any(report.clock_done for report in job.programs):
        return Verdict("partial", warnings=["The program ended before its window did.", *warnings])
    return Verdict("ok", warnings=warnings)


def _missing_files(job: Job) -> list[int]:
    """Traced ranks without the profiler's file."""
    missing = []
    for report in job.programs if job.profiler.artefact else ():
        whole = report.clock_opened or not job.profiler.needs_steps
        ranks = [process["rank"] for process in report.processes] or [report.rank or 0] * whole
        ranks = [rank for rank in ranks if not job.processes.get(rank, {}).get("untraced")]
        for rank in ranks:
            pattern = job.profiler.artefact.format(rank=rank, task=report.rank)
            found = any(file.stat().st_size for file in job.raw.glob(pattern))
            if not found and (report.trace_ranks is None or rank in report.trace_ranks):
                missing.append(rank)
    return sorted(set(missing))
