"""What the tasks' reports add up to: whether the job may stop, and how it ended."""

from __future__ import annotations

import signal
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from profsweep.capture.control import DEADLINE, SIGNAL, Report
from profsweep.capture.profilers import Profiler
from profsweep.probe import protocol
from profsweep.probe.job import AUTO_TRACED, SECONDS, USUAL_RECORD, USUAL_SKIP, Job
from profsweep.probe.protocol import Notice, notice

CANNOT_ATTACH = (
    "The probe could not attach to the program, so no step was seen. It needs Python 3.8 or later, started without "
    "-I, -E or -S, and with PYTHONPATH kept. "
    "For other programs, set `steps: {delay: 5, duration: 30}`."
)
_NAME_THE_STEP = "For inference or a hand-written loop, set `steps.marker` to the module:function that makes one step."
_MORE_TIME = "Raise `resources.minutes`, or record fewer steps."


@dataclass
class Standing:
    """What the supervisor knows of its job so far."""

    asked: Job
    raw: Path
    profiler: type[Profiler]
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
        return max(self.worlds) if self.worlds else self.asked.ranks or 1


@dataclass
class Verdict:
    status: str
    error: str = ""
    log_may_explain: bool = False
    """The error is a symptom, and the log may hold the cause."""
    warnings: list[Notice] = field(default_factory=list)
    ranks: int | None = None
    exit_code: int | None = None


def distinct(warnings: list[Notice]) -> list[Notice]:
    found: list[Notice] = []
    for warning in warnings:
        if warning not in found:
            found.append(warning)
    return found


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


def shorter_window(job: Standing) -> int | None:
    """The steps to skip for the last ones of a program that ended before a tracer's automatic window did."""
    processes = job.processes.values()
    if job.asked.kind != AUTO_TRACED or not processes or _failure(job):
        return None
    if all(process["state"] == protocol.DONE for process in processes) or job.stop == DEADLINE:
        return None
    made = min(process["steps_seen"] for process in processes)
    return int(max(made - USUAL_RECORD, min(USUAL_SKIP, made // 2)))


def is_complete(job: Standing) -> bool:
    states = {rank: process["state"] for rank, process in job.processes.items()}
    done = {rank for rank, state in states.items() if state == protocol.DONE}
    # A program that has ended does not keep the others waiting, but alone it is no reason to stop a script.
    over = done | {rank for rank, state in states.items() if state == protocol.ENDED}
    if job.asked.kind == SECONDS:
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


def inspection_seconds(job: Standing) -> float:
    """How long to wait for the steps that rank 0 makes after its window."""
    first = job.processes.get(0, {})
    return 60 + 10 * protocol.INSPECTED_STEPS * (first.get("last_step_s") or 0) if first.get("inspecting") else 0


def has_failed(job: Standing) -> bool:
    # A launcher deals with its own ranks' exits.
    return bool(_known_error(job)) or any(report.exit_code and not report.adopted for report in job.reports)


def decide(job: Standing) -> Verdict:
    verdict = _failure(job) or _result(job)
    notes = [warning for report in job.reports for warning in report.warnings]
    if verdict.status == "ok" and ((crash := _crash(job)) or inspection_seconds(job)):
        notes.append(notice("ended_after_window", how=crash.error if crash else "The program was stopped."))
    if job.asked.or_ranks in job.worlds:
        notes.append(notice("own_ranks", started=job.asked.or_ranks, ranks=job.asked.ranks))
    verdict.warnings = distinct(verdict.warnings + notes)
    verdict.ranks = max(job.worlds, default=len({report.rank for report in job.programs}) or None)
    return verdict


def _known_error(job: Standing) -> str:
    errors = [job.error, *(report.error for report in job.reports)]
    errors += [process.get("error", "") for process in job.processes.values()]
    wrong = job.worlds - {job.asked.ranks, job.asked.or_ranks} if job.asked.ranks else set()
    if wrong:
        errors.append(
            f"The program ran with a world size of {min(wrong)}, but the run asked for {job.asked.ranks}. "
            "Make `resources` (nodes, and gpus or tasks_per_node) match the program's own settings, or choose the "
            "`launcher` that it expects: srun starts a task for each GPU, and torchrun one for each node."
        )
    return next(filter(None, errors), "")


def _failure(job: Standing) -> Verdict | None:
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


def _crash(job: Standing) -> Verdict | None:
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


def _progress(job: Standing) -> str:
    final = [process["steps_seen"] for process in job.processes.values() if process["state"] in protocol.FINAL_STATES]
    return f" after {_steps(min(final))}" if final else ""


def _steps(count: int) -> str:
    return f"{count} step{'' if count == 1 else 's'}"


def _out_of_time(job: Standing) -> Verdict | None:
    """None if the program was only slow, and recorded something."""
    limit = f"the time limit of {job.asked.minutes:g} min" if job.asked.minutes else "the time limit"
    places = [f"rank {report.rank} was at {report.stack}" for report in job.programs if report.stack]
    where = f" At the end, {'; '.join(places[:4])}." if places else ""
    processes = list(job.processes.values())
    if not job.programs:
        error = f"The launcher started no rank that could be profiled within {limit}. {CANNOT_ATTACH}"
    elif any(map(_is_stalled, processes)):
        error = f"The program hung{_progress(job)} and was stopped just before {limit}.{where} See job.log."
    elif job.asked.collect:
        error = f"The program wrote no trace that matches `torch.collect` within {limit}. Check the pattern."
    elif job.asked.kind == SECONDS:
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


def _step_advice(job: Standing) -> str:
    marker = job.asked.steps.marker
    return f"`steps.marker` is {marker}, which was never called: check its spelling." if marker else _NAME_THE_STEP


def _result(job: Standing) -> Verdict:
    asked, traced = job.asked, job.asked.capture.trace_ranks
    if asked.collect:
        if job.raw.is_dir() and any(job.raw.iterdir()):
            return Verdict("ok")
        return Verdict("failed", f"The program wrote no file that matches `torch.collect` ({asked.collect}).", True)
    if asked.kind == SECONDS:
        verdict = _result_in_seconds(job)
    elif job.profiler.needs_steps or any(process["steps"] for process in job.processes.values()):
        verdict = _result_in_steps(job)
    else:
        verdict = Verdict("ok")
    if verdict.status == "failed":
        return verdict
    if traced and min(traced) >= job.expected and job.profiler.artefact:
        return Verdict("failed", f"`capture.trace_ranks` names no rank of this run, which has {job.expected}.")
    missing = _missing_files(job)
    if missing:
        error = f"The profiler wrote no report for rank {', '.join(map(str, missing))}. {job.profiler.artefact_advice}"
        return Verdict("failed", error.strip(), True)
    return verdict


def _result_in_steps(job: Standing) -> Verdict:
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
    wanted = first.steps_wanted
    if job.stop == DEADLINE and wanted:
        return Verdict("partial", warnings=[notice("out_of_time_in_window", recorded=recorded, wanted=wanted)])
    if job.stop == DEADLINE:
        return Verdict("partial", warnings=[notice("out_of_time", recorded=recorded)])
    if wanted and recorded < wanted:
        return Verdict("partial", warnings=[notice("ended_in_window", recorded=recorded, wanted=wanted)])
    if first.is_unsettled and any(process["state"] == protocol.ENDED for process in processes):
        made = min(process["steps_seen"] for process in processes)
        return Verdict("partial", warnings=[notice("ended_unsettled", steps=made)])
    return Verdict("ok")


def _result_in_seconds(job: Standing) -> Verdict:
    opened = {report.rank for report in job.programs if report.clock_opened}
    if not opened:
        remedy = "Lower `steps.delay`."
        if job.profiler.tracer == "pytorch":
            remedy += " Profiler `torch` needs a PyTorch program."
        return Verdict("failed", f"The program ended before its window began. {remedy}", True)
    warnings = []
    if not any(process["steps"] for process in job.processes.values()):
        warnings.append(notice("no_whole_step"))
    if not any(report.clock_done for report in job.programs):
        return Verdict("partial", warnings=[notice("ended_before_clock"), *warnings])
    return Verdict("ok", warnings=warnings)


def _missing_files(job: Standing) -> list[int]:
    """Traced ranks without the profiler's file."""
    if not job.profiler.artefact:
        return []
    missing = []
    for report in job.programs:
        whole = report.clock_opened or not job.profiler.needs_steps
        ranks = [process["rank"] for process in report.processes] or ([report.rank or 0] if whole else [])
        ranks = [rank for rank in ranks if not job.processes.get(rank, {}).get("untraced")]
        for rank in ranks:
            pattern = job.profiler.artefact.format(rank=rank, task=report.rank)
            found = any(file.stat().st_size for file in job.raw.glob(pattern))
            if not found and job.asked.capture.traces(rank):
                missing.append(rank)
    return sorted(set(missing))
