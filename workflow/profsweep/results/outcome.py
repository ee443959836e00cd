"""How a capture job ended, and why, from its supervisor's account, its log and the scheduler."""

import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from profsweep import shipped_yaml
from profsweep.capture import credentials
from profsweep.capture.sandbox import closing, writes
from profsweep.errors import ProfsweepError
from profsweep.probe import libraries, protocol
from profsweep.results.files import read_record
from profsweep.results.notices import Notice, from_json, notice
from profsweep.results.record import GOOD, Status

_LOG_BYTES = 8 << 20
_EXCEPTION = re.compile(r"^(?:\[rank\d+\]: ?)?((?:[\w.]+\.)?[A-Z]\w*(?:Error|Exception|Interrupt)\b(?::.*)?)$", re.M)
_FRAME = re.compile(r'File "(.+)", line (\d+), in (.+)')
_OF_KINETO = re.compile(r"^.*(?:CUPTI|[Cc]upti|[Kk]ineto|Exceeded max GPU buffer).*", re.M)
_SIZE = re.compile(r"(?:[Tt]ried|trying|Unable) to allocate (\d[\d.]* ?\w+)")
# Lines that say nothing of the cause: ours, and the profiler's progress and harmless warnings.
_NOISE = re.compile(
    r"profsweep: (?:failed|timeout)|\[\d+/\d+\]|Generat|Capture range|Collecting data|Processing events|\s*/\S+$|srun: "
    r"|.*(?:re-parented|CPU IP/backtrace sampling not supported)"
)
_NCU_BACKUP = re.compile("Backing up device memory in system memory")
_SCHEDULER = {
    "TIMEOUT": "DUE TO TIME LIMIT",
    "DEADLINE": "DUE TO TIME LIMIT",
    "OUT_OF_MEMORY": "oom_kill event",
    "NODE_FAIL": "DUE TO NODE FAILURE",
    "BOOT_FAIL": "DUE TO NODE FAILURE",
    "PREEMPTED": "DUE TO PREEMPTION",
}
_CANCELLED = "The job was cancelled before the capture was complete. Run it again."


@dataclass
class Outcome:
    status: Status
    error: str = ""
    warnings: list[Notice] = field(default_factory=list)
    host: str = ""
    ranks: int | None = None
    versions: dict[str, str] = field(default_factory=dict)
    leaked_secrets: list[str] = field(default_factory=list)
    tools: dict[str, str] = field(default_factory=dict)
    files: dict[str, Any] = field(default_factory=dict)
    """Those that the program read, each with its digest and the time of its last change."""


@dataclass(frozen=True)
class _Found:
    fallback: bool
    position: int
    status: Status
    message: str
    captured: str
    leaves: str


def explain(text: str) -> tuple[Status, str] | None:
    """The status, cause and remedy of the earliest known failure string in `text`."""
    found = _find(text)
    return (found[0].status, found[0].message) if found else None


def cause_in_log(folder: Path) -> str:
    """Of an error that came after the capture was complete. Empty if the log names none."""
    log = _read_log(folder / "job.log")
    return known[1] if (known := explain(log)) else _first_exception(log)


def judge(folder: Path, exit_code: int | None, scheduler_state: str = "") -> Outcome:
    """`exit_code` is job.sh's, if known. `scheduler_state` is Slurm's word for the job, or empty."""
    account = _account(folder)
    outcome = Outcome(
        account.get("status", "failed"),
        account.get("error", ""),
        from_json(account.get("warnings", [])),
        ",".join(account.get("hosts", ())),
        account.get("ranks"),
        account.get("versions", {}),
        account.get("leaked_secrets", []),
        account.get("tools", {}),
        account.get("files", {}),
    )
    # A supervisor that was killed, or never started, has not cleaned the log.
    secrets = credentials.find_secrets(os.environ)
    if not account and (leaked := credentials.scan(folder / "job.log", credentials.searchable(secrets), True)):
        outcome.leaked_secrets = leaked
        outcome.warnings.append(notice("leak_in_job_log", names=leaked))
    log = _read_log(folder / "job.log")
    if outcome.status in GOOD:
        _review(outcome, log, folder / "raw")
    elif account.get("log_may_explain", True):
        state = scheduler_state.split(" ")[0].rstrip("+").upper()
        outcome.status, outcome.error = _diagnose(outcome, account.get("stopped_by", ""), log, exit_code, state)
    if paths := closing.paths_with(folder, writes.REFUSED):
        refusal = notice("write_refused", paths=paths)
        if outcome.status in GOOD:
            outcome.warnings.append(refusal)
        else:
            outcome.error = f"{outcome.error.rstrip('.')}. {refusal}"
    if outcome.status not in GOOD and "cannot open shared object file" in log:
        built = [path for path in closing.paths_with(folder, writes.DIVERTED) if protocol.LIBRARY_NAME.search(path)]
        outcome.error += f" {notice('library_not_found', paths=built)}" if built else ""
    return outcome


def _review(outcome: Outcome, log: str, raw: Path) -> None:
    """Profilers exit with 0 after errors that spoil their result."""
    window, _, after = log.partition(protocol.UNTRACED_SO_FAR)
    for found in _find(window + _OF_KINETO.sub("", after)):
        if found.leaves and not any(raw.rglob(found.leaves)):
            continue
        if found.captured == "fails":
            outcome.status, outcome.error = found.status, found.message
            return
        if isinstance(found.message, Notice):
            outcome.warnings.append(found.message)
        if found.captured == "partial":
            outcome.status = "partial"


def _diagnose(outcome: Outcome, stopped_by: str, log: str, exit_code: int | None, state: str) -> tuple[Status, str]:
    if outcome.error and not outcome.error.startswith("The profiler"):
        for cause in _causes():
            log = cause["pattern"].sub("", log) if cause.get("symptom") else log
    found = _find(log)
    # Slurm says this to a job that is cancelled, and to one at its time limit. Its signal may reach the program first.
    notices = re.findall(r"\*\*\* JOB .* CANCELLED AT .*", log) if stopped_by != "deadline" else []
    ended_from_outside = bool(notices) or stopped_by == "signal" or not outcome.error
    # Slurm knows only that the memory ran out. A warning of Nsight Compute may say what filled it.
    reason = "\n".join([*_NCU_BACKUP.findall(log)[:1], _SCHEDULER.get(state, "")])
    if (ended_from_outside or state == "OUT_OF_MEMORY") and (known := explain(reason)):
        return known
    if notices or stopped_by == "signal" or (ended_from_outside and state == "CANCELLED"):
        return explain("\n".join(notices)) or ("failed", _CANCELLED)
    exception = _first_exception(log)
    if found and (not found[0].fallback or (stopped_by != "deadline" and (not exception or _find(exception)))):
        request = _request(log, found[0].position) if found[0].status == "out_of_memory" else ""
        return found[0].status, found[0].message.replace(". ", f".{request} ", 1)
    if stopped_by == "deadline":
        return outcome.status, outcome.error
    ending = "was killed" if exit_code is None or exit_code < 0 else f"ended with exit status {exit_code}"
    symptom = outcome.error or f"The job {ending} before the capture was complete."
    if exception:
        return outcome.status, f"{symptom} Its first error was: {exception}"
    lines = [line.strip() for line in log.splitlines() if re.search(r"\w", line) and not _NOISE.match(line)]
    if lines and (not outcome.error or outcome.error.startswith(("The program ended with", "The profiler", "A task"))):
        return outcome.status, f"{symptom} The last line of job.log is: {lines[-1][:300]}"
    return outcome.status, symptom


def _request(log: str, position: int) -> str:
    """What the program asked for when its memory ran out, and at which of its lines."""
    start = log.rfind("\n", 0, position) + 1
    size = _SIZE.search(log[start:].partition("\n")[0])
    trace = log[max(log.rfind("Traceback (most recent call last)", 0, start), 0) : start]
    frames = [] if _EXCEPTION.search(trace) or "Error" not in log[start : position + 20] else _FRAME.findall(trace)
    places = [
        f" at {libraries.shown(file)}:{line} in {name}" for file, line, name in frames if not libraries.is_library(file)
    ]
    return f" It asked for {size[1] if size else 'more'}{''.join(places[-1:])}." if size or places else ""


def _first_exception(log: str) -> str:
    """Other ranks fail after the first. Within one chain of exceptions, the last is the one that was not caught."""
    matches = list(_EXCEPTION.finditer(log, max(log.find("Traceback (most recent call last)"), 0)))
    for match in matches:
        following = log[match.end() : match.end() + 200]
        if "During handling of the above" not in following:
            return match[1].strip()[:300]
    return ""


def _find(text: str) -> list[_Found]:
    found = []
    for cause in _causes():
        if match := cause["pattern"].search(text):
            if "notice" in cause:
                message: str = notice(cause["notice"])
            else:
                name = next(filter(None, match.groups()), "")
                message = f"{cause['cause'].replace(' {0}', name and f' {name}')} {cause['remedy']}"
            status, fallback = cause.get("status", "failed"), cause.get("fallback", False)
            captured, leaves = cause.get("captured", ""), cause.get("leaves", "")
            found.append(_Found(fallback, match.start(), status, message, captured, leaves))
    return sorted(found, key=lambda entry: (entry.fallback, entry.position))


@cache
def _causes() -> list[dict[str, Any]]:
    causes = shipped_yaml.read(Path(__file__).with_name("causes.yaml"))
    return [{**cause, "pattern": re.compile("|".join(cause["match"]))} for cause in causes]


def _account(folder: Path) -> dict[str, Any]:
    try:
        return read_record(folder / "capture.json")
    except FileNotFoundError:
        return {}
    except ProfsweepError as error:
        return {"error": str(error), "log_may_explain": False}


def _read_log(path: Path) -> str:
    """Both ends of a very long log."""
    try:
        with path.open("rb") as file:
            content = file.read(_LOG_BYTES)
            file.seek(max(_LOG_BYTES, path.stat().st_size - _LOG_BYTES))
            content += file.read()
    except OSError:
        return ""
    # Without colours, and without the task numbers that srun puts in front.
    return re.sub(r"\x1b\[[\d;]*m|(?m:^ *\d+: )", "", content.decode(errors="replace")).replace("\r", "\n")
