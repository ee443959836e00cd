"""A run's own job.sh, cut where it would start the capture, with questions in that place."""

import json
import os
import re
import shlex
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from profsweep.doctor.check import Check, Verdict, one_line
from profsweep.doctor.kinds import Kind
from profsweep.probe.protocol import SET_UP_VARIABLE
from profsweep.results import runtime
from profsweep.results.layout import Results
from profsweep.results.outcome import explain
from profsweep.study.commands import requirements, shell
from profsweep.study.jobs import job_file
from profsweep.study.jobs.launch import Layout
from profsweep.study.spec import RunSpec

SET_UP = "set-up"

_QUESTIONS = Path(__file__).with_name("questions")
_CAPTURE = re.compile(r'^exec "\$\{capture\[@\]\}" supervise ', re.MULTILINE)
_VERDICTS: dict[str, Verdict] = {"0": "ok", "77": "skipped", "78": "warning"}
_OF_THE_ENVIRONMENT = (
    "login_shell",
    "module_init",
    "module_purge",
    "module_paths",
    "modules",
    "setup",
    "before",
    "after",
)
_MOST_COMMANDS = 200
_SECONDS = 60
_ASK = """\
outside() { (file=$1; set -- "${options[@]}"; source "$file"); }
inside() { "${container[@]}" "${sandbox[@]}" bash "$1" "${options[@]}"; }
ask() {
  "$1" "$profsweep_out/$2.sh" </dev/null &>"$profsweep_out/$2.txt"
  local status=$?
  echo $status >"$profsweep_out/$2.status"
  ((status == 0 || status == 78 || status == $3))
}
"""
# As a capture does, it leaves the set-up's sandbox: the site's own lines and containers cannot run within.
_LEAVE = """\
declare -p container options start "${!profsweep_@}" >"$profsweep_out/variables.sh" 2>/dev/null
exec "${capture[@]}" outside -- bash "$profsweep_out/questions.sh"
"""


@dataclass(frozen=True)
class Question:
    check: str
    run: str
    remedy: str
    outside: bool = False


def traits(run: RunSpec) -> Iterator[str]:
    """What the answers depend on. Variables count only if they say where things are found."""
    settings, profiler = run.settings, run.record.profiler
    for key in _OF_THE_ENVIRONMENT:
        value = settings.get(key, [])
        yield from (f"{key} {line}" for line in (value if isinstance(value, list) else [value]))
    yield from (f"{key} {json.dumps(settings.get(key))}" for key in (profiler, "container", "scratch", "poplar"))
    yield f"sandbox {job_file.sandbox_options(settings)}"
    yield from (f"{name}={value}" for name, value in settings.get("env", {}).items() if re.search("PATH|HOME", name))
    yield from (line for line in _needs(run) if line.startswith("need_program"))


@dataclass(frozen=True)
class Trial:
    kind: Kind
    folder: Path
    """Its own, in which the answers appear."""
    for_slurm: bool
    holder: RunSpec | None = None
    """The run whose request the job has, if this is on a compute node."""

    @property
    def script(self) -> Path:
        return self.folder / "job.sh"

    def write(self) -> None:
        self.folder.mkdir(parents=True)
        run = self.kind.smallest
        if not (end := _CAPTURE.search(run.script)):
            return
        # The results folder may not exist yet, and a job for two nodes must get past its test for Slurm.
        head = re.sub(
            r"(?m)^profsweep_results=.*$",
            lambda _: f"profsweep_results={shlex.quote(str(self.folder))}",
            run.script[: end.start()],
        )
        head = re.sub(r'(?m)^: "\$\{SLURM_JOB_ID:\?.*$', "", head)
        # Bash runs no ERR trap for `exit`, a missing `source` or a failure inside `module`, so each line is noted.
        first, _, rest = head.partition("\n")
        noting = f'[[ $BASH_SOURCE != "$0" ]] || echo $LINENO >{shlex.quote(str(self.folder / "line"))}'
        head = f"{first}\ntrap {shlex.quote(noting)} DEBUG\n{rest}"
        head += "" if "image" in run.settings.get("container", {}) else "container=()\n"
        runtime.install(Results(self.folder))
        asks_for_python, *others = map(self._write_chain, self._chains())
        ready = 'set +eu; trap - ERR DEBUG; : >"$profsweep_out/ready"'
        self.script.write_text("\n".join([head, ready, _ASK, asks_for_python, _LEAVE]))
        variables = f"source {shlex.quote(str(self.folder / 'variables.sh'))}"
        (self.folder / "questions.sh").write_text("\n".join([variables, self._sandbox_line(), _ASK, *others, ""]))

    def _write_chain(self, chain: list[tuple[int, Question]]) -> str:
        """Returns the line that asks its questions."""
        asked = []
        for number, question in chain:
            (self.folder / f"{number}.sh").write_text(f"{self._prelude()}\n{question.run}\n")
            # A command that cannot be followed to its end says nothing against the profiler.
            goes_on_after = 77 if question.check == "command" else 0
            asked.append(f"ask {'outside' if question.outside else 'inside'} {number} {goes_on_after}")
        return " && ".join(asked)

    def _sandbox_line(self) -> str:
        """Sets the words that start a command where the program would run."""
        settings = self.kind.smallest.settings
        if (options := job_file.sandbox_options(settings)) is None:
            return "sandbox=()"
        container = settings.get("container", {})
        python = shell.quote(container.get("python", "python3")) if "image" in container else '"$profsweep_python"'
        return f'sandbox=({python} -I "$profsweep_runtime/capture" sandbox "$profsweep_out" {shlex.join(options)} --)'

    def start_line(self) -> str:
        """Shell code that runs it."""
        if not self.script.exists():
            return ":"
        interpreter = self.script.read_text().partition("\n")[0].partition("#!")[2] or "bash"
        script, folder = shlex.quote(str(self.script)), shlex.quote(str(self.folder))
        return f"PROFSWEEP_OUT={folder} {interpreter} {script} </dev/null >{folder}/job.log 2>&1"

    def answers(self, where: str) -> Iterator[Check]:
        def check(name: str, status: Verdict, detail: str, remedy: str = "") -> Check:
            return Check(name, status, one_line(detail), remedy, where, self.kind.names)

        yield check(SET_UP, *self._set_up())
        if not (self.folder / "ready").exists():
            return
        has_script = "script" in self.kind.smallest.settings
        for number, question in (entry for chain in self._chains() for entry in chain):
            said, code = self._read(f"{number}.txt"), self._read(f"{number}.status")
            status = _VERDICTS.get(code, "failed")
            if not code and (self.folder / f"{number}.txt").exists():
                yield check(question.check, "warning", "It gave no answer in time.", question.remedy)
            elif code and (said or status != "ok"):
                lines = said.splitlines() or [f"It ended with status {code}."]
                detail = lines[-1] if question.check == "command" else " ".join(lines[-6:])
                if status == "failed" and question in self._of_profiler() and has_script:
                    status, detail = "warning", f"{detail} The script, which was not run, may provide it."
                has_no_remedy = status == "ok" or (has_script and (status == "skipped" or question.check == "command"))
                yield check(question.check, status, detail, "" if has_no_remedy else question.remedy)

    def _set_up(self) -> tuple[Verdict, str, str]:
        if not self.script.exists():
            detail = "The study's templates replace the launch, so the job cannot be tried without running the program."
            return "skipped", detail, "Keep launch.sh.j2's `exec` line, or try one run."
        if (self.folder / "ready").exists():
            modules = ", ".join(self.kind.smallest.settings.get("modules", []))
            return "ok", f"It runs, and loads {modules}." if modules else "It runs.", ""
        number = int(self._read("line") or 1)
        line = "".join(self.script.read_text().split("\n")[number - 1 : number]).strip()
        log = re.sub(r"(?m)^job.sh stopped at.*|^.*/job.sh: line \d+: ", "", self._read("job.log"))
        if not (self.folder / "ended").exists():
            remedy = "Move slow work out of `setup`: every capture waits for it while it holds its GPUs."
            return "warning", f"`{line}` did not end in time, so nothing after it was checked.", remedy
        if SET_UP_VARIABLE in line:
            return "failed", f"The sandbox does not start. {_ending(log)}", "No job runs until it does."
        known = explain(log)
        remedy = known[1] if known else "Correct `modules` or `setup`. `profsweep run -n` shows the job script."
        said = log.partition("Please check the spelling")[0]  # Lmod goes on at length
        return "failed", f"The job would end at `{line}`. {_ending(said)}", remedy

    def _chains(self) -> list[list[tuple[int, Question]]]:
        job = _load("job")
        names = ["supervisor", "scratch", "program"]
        if self.holder:
            names = ["supervisor", "scratch", "devices", "before", "tasks", "program", "after"]
        elif not self.for_slurm:
            names.insert(2, "devices")
        chains = [
            [Question(**entry) for entry in job[name]] + (self._of_profiler() if name == "program" else [])
            for name in names
        ]
        return [
            [(100 * index + place, question) for place, question in enumerate(chain)]
            for index, chain in enumerate(chains)
        ]

    def _of_profiler(self) -> list[Question]:
        return [Question(**entry) for entry in _load(f"profilers/{self.kind.smallest.record.profiler}")]

    def _prelude(self) -> str:
        run = self.kind.smallest
        holder, settings = self.holder or run, run.settings
        facts = {
            "work": self.folder,
            "for_slurm": self.for_slurm or "",
            "on_node": bool(self.holder) or "",
            "own_shape": holder.allocation == run.allocation or "",
            "sandboxed": job_file.sandbox_options(settings) is not None or "",
            "gpus": holder.record.resources.get("gpus", 0),
            "scratch_wanted": shell.readable(settings.get("scratch", "")),
            "container_python": settings.get("container", {}).get("python", "python3"),
        }
        lines = [f"{name}={shell.quote(value)}" for name, value in facts.items()]
        lines += [f"{name}=({' '.join(map(shell.quote, settings.get(name, [])))})" for name in ("before", "after")]
        commands = list(dict.fromkeys(map(_needs, self.kind.runs)))[:_MOST_COMMANDS]
        tests = [f"need_syntax {shlex.quote(settings['command'])}", *(f"({'; '.join(own or ':')})" for own in commands)]
        return "\n".join([*lines, (_QUESTIONS / "prelude.sh").read_text(), f"need_all() {{ {' && '.join(tests)}; }}"])

    def _read(self, name: str) -> str:
        with suppress(FileNotFoundError):
            return re.sub(r"\x1b\[[\d;]*m", "", (self.folder / name).read_text(errors="replace")).strip()
        return ""


def run_here(trials: list[Trial]) -> None:
    """A few at a time: most of their time goes in waiting for a shared file system."""
    waiting = list(trials)
    running: dict[subprocess.Popen[bytes], tuple[Trial, float]] = {}
    try:
        while waiting or running:
            if waiting and len(running) < 4:
                trial = waiting.pop(0)
                # In a job, an srun among the set-up lines uses the job's nodes. Here it would queue a job of its own.
                code = "srun() { :; }; export -f srun; " + trial.start_line()
                running[subprocess.Popen(["bash", "-c", code], start_new_session=True)] = trial, time.monotonic()
            for process, (trial, started) in list(running.items()):
                if process.poll() is not None:
                    (trial.folder / "ended").touch()
                elif time.monotonic() < started + _SECONDS:
                    continue
                _end(process)
                del running[process]
            time.sleep(0.02)
    finally:
        for process in running:
            _end(process)


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(ProcessLookupError):  # with whatever the set-up has left running
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _ending(log: str) -> str:
    words = " ".join(log.split())
    return words if len(words) <= 250 else f"... {words[-250:].partition(' ')[2]}"


def _needs(run: RunSpec) -> tuple[str, ...]:
    return ("only_running_tells",) if "script" in run.settings else _needs_of(run.settings["command"], run.launcher)


@cache
def _needs_of(code: str, launcher: str) -> tuple[str, ...]:
    own = tuple(map(_as_test, requirements.needs(code)))
    added = Layout(launcher, 1, 1, 1).added(code).split()
    return (f"need_program {added[0]}", *own) if added else own


def _as_test(need: requirements.Need) -> str:
    """Shell code that calls questions/prelude.sh."""
    if need.kind == "search_path":
        name, _, value = need.word.partition("=")
        return f"export {name}={shell.path(value)}"
    # What a later command lacks, an earlier one may make.
    plain = {"own_python": "forget_python", "next_command": "missing=warn", "unknown": "cannot_tell"}
    return plain.get(need.kind) or f"need_{need.kind} {shell.path(need.word)}"


@cache
def _load(name: str) -> Any:
    path = _QUESTIONS / f"{name}.yaml"
    return yaml.safe_load(path.read_text()) if path.exists() else []
