"""What the tasks' reports add up to: whether the job may stop, and how it ended."""

from __future__ import annotations

import signal
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from profsweep.capture.control import DEADLINE, SIGNAL, Report
from profsweep.capture.profilers import Profiler
from profsweep.probe import protocol
from profsweep.probe.job import AUTO_TRACED, SCRIPT, SECONDS, USUAL_RECORD, USUAL_SKIP, Job
from profsweep.probe.protocol import Notice, notice

CANNOT_ATTACH = (
    "The probe could not attach to the program, so no step was seen. It needs Python 3.8 or later, started without "
    "-I, -E or -S, and with PYTHONPATH kept. "
    "For other programs, set `steps: {delay: 5, duration: 30}`."
)
PROFILER_FAILED = "The profiler ended before it had started the program."
_NAME_THE_STEP = "For inference or a hand-written loop, set `steps.marker` to the module:function that makes one step."
_MORE_TIME = "Raise `resources.minutes`, or record fewer steps."


@dataclass
class Standing:
    """What the supervisor knows of its job so far."""

    job: Job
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
        return max(self.worlds) if self.worlds else self.job.ranks or 1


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


def shorter_window(standing: Standing) -> tuple[int, int] | None:
    """The steps to skip and to record of a program that ended before a tracer's automatic window did."""
    processes = standing.processes.values()
    if standing.job.kind != AUTO_TRACED or not processes or _failure(standing):
        return None
    if all(process["state"] == protocol.DONE for process in processes) or standing.stop == DEADLINE:
        return None
    made = min(process["steps_seen"] for process in processes)
    wanted = standing.programs[0].steps_wanted  # whole rounds of the loader's workers, if it came to that
    record = wanted if wanted and made - wanted >= USUAL_SKIP else USUAL_RECORD
    return max(made - record, min(USUAL_SKIP, made // 2)), record


def is_complete(standing: Standing) -> bool:
    states = {rank: process["state"] for rank, process in standing.processes.items()}
    done = {rank for rank, state in states.items() if state == protocol.DONE}
    # A program that has ended does not keep the others waiting, but alone it is no reason to stop a script.
    over = done | {rank for rank, state in states.items() if state == protocol.ENDED}
    if standing.job.launcher == SCRIPT:
        # A batch script does not go on after its training, so it would never end by itself.
        ended = [process for report in standing.programs if report.finished for process in report.processes]
        if ended and len(over | {process["rank"] for process in ended}) >= standing.expected:
            return True
    if standing.job.kind == SECONDS:
        clocked = [report for report in standing.programs if report.clock_done]
        if any(not report.clock_done and not report.finished for report in standing.programs):
            return False
        done = {
            rank for report in clocked for rank in (report.rank or 0, *(found["rank"] for found in report.processes))
        }
        over |= done
        # With no step, ranks that the program started itself are not seen.
        if clocked and not any(report.adopted for report in clocked) and len(standing.reports) == 1:
            return True
    return bool(done) and len(over) >= standing.expected


def inspection_seconds(standing: Standing) -> float:
    """How long to wait for the steps that rank 0 makes after its window."""
    first = standing.processes.get(0, {})
    return 60 + 10 * protocol.INSPECTED_STEPS * (first.get("last_step_s") or 0) if first.get("inspecting") else 0


def looks_ahead(standing: Standing) -> bool:
    """A rank that has failed or is held would keep the others waiting."""
    left_off = {process.get("left_off", protocol.FINISHED) for process in standing.processes.values()}
    is_wanted = any(report.looks_ahead and not report.finished for report in standing.reports)
    return is_wanted and left_off <= {protocol.FINISHED}


def has_failed(standing: Standing) -> bool:
    # A launcher deals with its own ranks' exits.
    return bool(_known_error(standing)) or any(report.exit_code and not report.adopted for report in standing.reports)


def decide(standing: Standing) -> Verdict:
    verdict = _failure(standing) or _result(standing)
    notes = [warning for report in standing.reports for warning in report.warnings]
    if verdict.status == "ok" and ((crash := _crash(standing)) or inspection_seconds(standing)):
        notes.append(notice("ended_after_window", how=crash.error if crash else "The program was stopped."))
    if standing.job.or_ranks in standing.worlds:
        notes.append(notice("own_ranks", started=standing.job.or_ranks, ranks=standing.job.ranks))
    verdict.warnings = distinct(verdict.warnings + notes)
    verdict.ranks = max(standing.worlds, default=len({report.rank for report in standing.programs}) or None)
    return verdict


def _known_error(standing: Standing) -> str:
    errors = [standing.error, *(report.error for report in standing.reports)]
    errors += [process.get("error", "") for process in standing.processes.values()]
    wrong = standing.worlds - {standing.job.ranks, standing.job.or_ranks} if standing.job.ranks else set()
    if wrong:
        errors.append(
            f"The program ran with a world size of {min(wrong)}, but the run asked for {standing.job.ranks}. "
            "Make `resources` (nodes, and gpus or tasks_per_node) match the program's own settings, or choose the "
            "`launcher` that it expects: srun starts a task for each GPU, and torchrun one for each node."
        )
    return next(filter(None, errors), "")


def _failure(standing: Standing) -> Verdict | None:
    if standing.stop == SIGNAL:
        how = f" by {standing.signal}" if standing.signal else ""
        return Verdict("failed", f"The job was cancelled{how} before the capture was complete. Run it again.", True)
    error = _known_error(standing)
    if error:
        return Verdict("failed", error, log_may_explain=error == PROFILER_FAILED)
    done = [process for process in standing.processes.values() if process["state"] == protocol.DONE]
    is_saved = len(done) >= standing.expected and any(process.get("ran_on") for process in done)
    if not is_saved and (crash := _crash(standing)):
        return crash
    if standing.stop == DEADLINE:
        return _out_of_time(standing)
    if not standing.reports or not all(report.finished for report in standing.reports):
        return Verdict("failed", f"A task ended without saving its capture{_progress(standing)}.", True)
    if not standing.programs and standing.job.launcher == SCRIPT:
        return Verdict("failed", f"The script ended, and no step was seen. {_script_advice(standing)}", True)
    if not standing.programs:
        return Verdict("failed", f"The launcher started no rank that could be profiled. {CANNOT_ATTACH}", True)
    return None


def _crash(standing: Standing) -> Verdict | None:
    raised = [process["exception"] for process in standing.processes.values() if "exception" in process]
    codes = [report.exit_code for report in standing.reports if not report.adopted] + [standing.exit_code]
    if code := next(filter(None, codes), None):
        return Verdict("failed", f"The program {_ending(code, _progress(standing))}.", True, exit_code=code)
    return Verdict("failed", f"The program ended with {raised[0]}{_progress(standing)}.", True) if raised else None


def _ending(code: int, progress: str) -> str:
    names = {128 + number.value: number.name for number in signal.Signals}
    if code not in names:
        return f"ended with exit status {code}{progress}"
    hint = ", which often means that the host ran out of memory" if names[code] == "SIGKILL" else ""
    return f"was killed by {names[code]}{progress}{hint}"


def _progress(standing: Standing) -> str:
    final = [
        process["steps_seen"] for process in standing.processes.values() if process["state"] in protocol.FINAL_STATES
    ]
    return f" after {_steps(min(final))}" if final else ""


def _steps(count: int) -> str:
    return f"{count} step{'' if count == 1 else 's'}"


def _out_of_time(standing: Standing) -> Verdict | None:
    """None if the program was only slow, and recorded something."""
    limit = f"the time limit of {standing.job.minutes:g} min" if standing.job.minutes else "the time limit"
    places = [f"rank {report.rank} was at {report.stack}" for report in standing.programs if report.stack]
    where = f" At the end, {'; '.join(places[:4])}." if places else ""
    processes = list(standing.processes.values())
    if not standing.programs and standing.job.launcher == SCRIPT:
        error = f"No step was seen within {limit}. If the script is slow to start, raise `resources.minutes`. "
        error += _script_advice(standing)
    elif not standing.programs:
        error = f"The launcher started no rank that could be profiled within {limit}. {CANNOT_ATTACH}"
    elif any(map(_is_stalled, processes)):
        error = f"The program hung{_progress(standing)} and was stopped just before {limit}.{where} See job.log."
    elif standing.job.collect:
        error = f"The program wrote no trace that matches `torch.collect` within {limit}. Check the pattern."
    elif standing.job.kind == SECONDS:
        error = f"The window did not end within {limit}. Raise `resources.minutes`, or shorten the window."
    elif not processes:
        attached = any(report.attached for report in standing.programs)
        advice = f"If the program is slow to start, raise `resources.minutes`. {_step_advice(standing)}"
        error = f"No step was seen within {limit}. {advice if attached else CANNOT_ATTACH}"
    elif len(processes) < standing.expected:
        error = f"Only {len(processes)} of {standing.expected} ranks made a step within {limit}.{where} See job.log."
    elif not all(process["steps"] for process in processes) or _missing_files(standing):
        error = f"The program reached {limit}{_progress(standing)}, before a step was recorded. {_MORE_TIME}"
    else:
        return None
    return Verdict("timeout", error, True)


def _is_stalled(process: dict[str, Any]) -> bool:
    if process["state"] != protocol.CUT:
        # It did not answer, so it is stuck outside Python; unless it was still writing its trace.
        return process["state"] not in protocol.FINAL_STATES and not process.get("busy")
    return bool(process.get("since_step_s", 0) > max(10 * (process.get("last_step_s") or 3), 2))


def _step_advice(standing: Standing) -> str:
    marker = standing.job.steps.marker
    return f"`steps.marker` is {marker}, which was never called: check its spelling." if marker else _NAME_THE_STEP


def _script_advice(standing: Standing) -> str:
    if any(warning == notice("held_back", program="sbatch") for one in standing.reports for warning in one.warnings):
        return "It called sbatch, which was held back. If that submits the training, profile the submitted script."
    return f"It must start a Python 3.8 or later that trains. {_step_advice(standing)}"


def _result(standing: Standing) -> Verdict:
    job, traced = standing.job, standing.job.capture.trace_ranks
    if job.collect:
        if standing.raw.is_dir() and any(standing.raw.iterdir()):
            return Verdict("ok")
        return Verdict("failed", f"The program wrote no file that matches `torch.collect` ({job.collect}).", True)
    if job.kind == SECONDS:
        verdict = _result_in_seconds(standing)
    elif standing.profiler.needs_steps or any(process["steps"] for process in standing.processes.values()):
        verdict = _result_in_steps(standing)
    else:
        verdict = Verdict("ok")
    if verdict.status == "failed":
        return verdict
    if traced and min(traced) >= standing.expected and standing.profiler.artefact:
        return Verdict("failed", f"`capture.trace_ranks` names no rank of this run, which has {standing.expected}.")
    missing = _missing_files(standing)
    if missing:
        error = (
            f"The profiler wrote no report for rank {', '.join(map(str, missing))}. {standing.profiler.artefact_advice}"
        )
        return Verdict("failed", error.strip(), True)
    return verdict


def _result_in_steps(standing: Standing) -> Verdict:
    first, processes = standing.programs[0], list(standing.processes.values())
    if not any(report.attached for report in standing.programs):
        return Verdict("failed", CANNOT_ATTACH, True)
    if not processes:
        return Verdict("failed", f"The program ended and no step was seen. {_step_advice(standing)}", True)
    if any(process["state"] not in protocol.FINAL_STATES for process in processes):
        return Verdict("failed", "The program was killed or left through os._exit before its window was saved.", True)
    if len(processes) < standing.expected:
        return Verdict("failed", f"Only {len(processes)} of {standing.expected} ranks made a step. See job.log.", True)
    recorded = min(process["steps"] for process in processes)
    if not recorded:
        remedy = "Lower `steps.skip`, or run it for longer."
        error = f"The program ended{_progress(standing)}, before any was recorded. {remedy}"
        return Verdict("failed", error, True)
    wanted = first.steps_wanted
    if standing.stop == DEADLINE and wanted:
        return Verdict("partial", warnings=[notice("out_of_time_in_window", recorded=recorded, wanted=wanted)])
    if standing.stop == DEADLINE:
        return Verdict("partial", warnings=[notice("out_of_time", recorded=recorded)])
    if wanted and recorded < wanted:
        return Verdict("partial", warnings=[notice("ended_in_window", recorded=recorded, wanted=wanted)])
    if first.is_unsettled and any(process["state"] == protocol.ENDED for process in processes):
        made = min(process["steps_seen"] for process in processes)
        return Verdict("partial", warnings=[notice("ended_unsettled", steps=made)])
    return Verdict("ok")


def _result_in_seconds(standing: Standing) -> Verdict:
    opened = {report.rank for report in standing.programs if report.clock_opened}
    if not opened:
        remedy = "Lower `steps.delay`."
        if standing.profiler.tracer == "pytorch":
            remedy += " Profiler `torch` needs a PyTorch program."
        return Verdict("failed", f"The program ended before its window began. {remedy}", True)
    warnings = []
    if not any(process["steps"] for process in standing.processes.values()):
        warnings.append(notice("no_whole_step"))
    if not any(report.clock_done for report in standing.programs):
        return Verdict("partial", warnings=[notice("ended_before_clock"), *warnings])
    return Verdict("ok", warnings=warnings)


def _missing_files(standing: Standing) -> list[int]:
    """Traced ranks without the profiler's file."""
    if not standing.profiler.artefact:
        return []
    missing = []
    for report in standing.programs:
        whole = report.clock_opened or not standing.profiler.needs_steps
        ranks = [process["rank"] for process in report.processes] or ([report.rank or 0] if whole else [])
        ranks = [rank for rank in ranks if not standing.processes.get(rank, {}).get("untraced")]
        for rank in ranks:
            pattern = standing.profiler.artefact.format(rank=rank, task=report.rank)
            found = any(file.stat().st_size for file in standing.raw.glob(pattern))
            if not found and standing.job.capture.traces(rank):
                missing.append(rank)
    return sorted(set(missing))
