"""A batch script's settings, and what the user must be told of them."""

import os
import re
import shlex
from itertools import groupby
from pathlib import Path
from typing import Any

from profsweep.errors import ProfsweepError
from profsweep.results.notices import Notice, notice, placed
from profsweep.study.batch import directives, preparation, training
from profsweep.study.batch.directives import Notes, Options
from profsweep.study.batch.preparation import Statement
from profsweep.study.batch.scrub import scrub
from profsweep.study.commands import ranks, shell, syntax
from profsweep.study.commands.calls import Call, follow, read
from profsweep.study.jobs.launch import LAUNCHER_OF, Layout
from profsweep.study.settings.values import verbatim
from profsweep.study.settings.yamlfile import shown

_OWN_PATH = re.compile(
    r"""((?:dirname|realpath|readlink)(?: +-\S*)* +)("?)\$(?:0|\{0\}|BASH_SOURCE|\{BASH_SOURCE(?:\[0\])?\})\2"""
)


def convert(script: Path, study: Path) -> tuple[dict[str, Any], list[Notice]]:
    name = shown(script)
    notes: Notes = []
    text = _OWN_PATH.sub(lambda found: found[1] + shlex.quote(str(script.absolute())), scrub(_text(script), notes))
    options = directives.read(text, name, notes)
    first_line = text.partition("\n")[0]

    # sbatch may have been called in the script's folder, in this one, or above.
    places = [script.resolve().parent, Path.cwd(), script.resolve().parent.parent]
    chdir = options.get("chdir", ".")
    tries = [(place, list(follow(text, place / chdir, {"SLURM_SUBMIT_DIR": str(place)}))) for place in places]
    with_program = (each for each in tries if (call := training.choose(each[1], [])) and os.path.isfile(call.file))
    submitted, calls = next(with_program, tries[0])
    if not (call := training.choose(calls, notes)):
        raise ProfsweepError(f"{name}: starts no program that could be profiled. Name the script that sbatch is given.")

    command, before, srun = _divide(text, call, notes)
    found, tasks = directives.settings(_with_srun(options, srun or {}), name, notes)
    found = _launch(call, srun is not None, tasks, found, notes)
    prepared = preparation.settings(before, notes)
    setup = prepared["setup"]
    # job.sh stops at a failure, and a batch script goes on.
    is_strict = re.search(r"\A#!.* -\w*e|^set( .*)? (-\w*e|errexit)", text, re.MULTILINE)
    lenient = [] if is_strict or not setup else ["set +e +o pipefail; trap - ERR"]
    inside = study.resolve().is_relative_to(submitted)
    opening = [f"cd {shlex.quote(os.path.relpath(submitted, study.resolve()) if inside else str(submitted))}"]
    opening += ["export SLURM_SUBMIT_DIR=$PWD"] + [f"cd {shlex.quote(chdir)}"] * (chdir != ".")
    opening += [f"export {shlex.quote(each)}" for each in options.get("export", "").split(",") if "=" in each]
    lines = [*opening, *lenient, *setup, *_exports(command, before, notes)]
    notes.append((0, notice("script_submit_folder", folder=submitted)))
    _check(script, text, [command, *lines], options, notes)

    settings = _verbatim(
        {"command": command, **found, "login_shell": bool(re.match(r"#!.* (-\w*l|--login)", first_line))}
    )
    settings |= _verbatim(prepared | {"setup": lines})
    if task := re.match(r"\d+", options.get("array", "")):
        settings["sweep"] = {"task": [int(task[0])]}
        settings["setup"].insert(len(opening), "export SLURM_ARRAY_TASK_ID={{ task }} SLURM_ARRAY_JOB_ID=$SLURM_JOB_ID")
        notes.append((0, notice("script_job_array", task=int(task[0]))))
    told = [placed(note, f"{name}:{line}" if line else name) for line, note in sorted(set(notes))]
    return {key: value for key, value in settings.items() if value}, told


def _text(script: Path) -> str:
    script.stat()
    if not (text := read(script)):
        raise ProfsweepError(f"{shown(script)}: is empty, too large or not text. Name a batch script, saved as UTF-8.")
    if re.match(r"#!(?!.*\b(ba|da|k|z)?sh\b)", text):
        raise ProfsweepError(
            f"{shown(script)}:1: is not a script for bash. Make a study without --from, and copy its settings by hand."
        )
    return text.removesuffix("\x1a")


def _divide(text: str, call: Call, notes: Notes) -> tuple[str, list[Statement], Options | None]:
    """The command, the statements before it, and what its srun asked for."""

    def statement(commands: list[syntax.Simple]) -> Statement:
        in_background = re.match(r"[ \t]*&(?!&)", text[commands[-1].end :])
        return Statement(text[commands[0].start : commands[-1].end] + " &" * bool(in_background), commands)

    commands, top = syntax.parse(text), call.top
    groups = [list(group) for _, group in groupby(commands, lambda each: each.statement)]
    own = next(group for group in groups if top in group)
    variables: dict[str, str] = {}
    for each in commands[: commands.index(top)]:
        syntax.assign(each, variables)
    code, srun = training.extract(call, text, variables, notes)
    last = top
    if top.nested or top.joint in ("|", "||"):
        # A loop, a condition or a function stays whole.
        code, last = text[own[0].start : top.start] + code + text[top.end : own[-1].end], own[-1]
        before = groups[: groups.index(own)]
        if own[0].words[:1] == ("function",):
            last = next(
                (each for each in commands if each.start > last.end and own[0].words[1] in each.words[:1]), last
            )
            before = [group for group in groups if group is not own and group[-1].end < last.start]
            code += f"\n{' '.join(last.words)}" * (last is not own[-1])
        code = "\n".join([*(statement(group).code for group in before if group[0].words[:1] == ("function",)), code])
        notes.append((top.line, notice("script_block_is_command")))
    else:
        before = [*groups[: groups.index(own)], own[: own.index(top)]]
    if after := [
        each.line for each in commands if each.start > last.start and each.words not in (("wait",), ("exit",))
    ]:
        notes.append((after[0], notice("script_rest_left_out")))
    return code, [statement(group) for group in before if group], srun


def _with_srun(options: Options, srun: Options) -> Options:
    """The job keeps its GPUs and memory. srun says how many tasks use them."""
    tasks = {name: value for name, value in srun.items() if name.startswith("ntasks")}
    job = {name: value for name, value in options.items() if not (tasks and name.startswith("ntasks"))}
    return job | tasks | {name: srun[name] for name in ("nodes", "cpus-per-task") if name in srun}


def _launch(call: Call, by_srun: bool, tasks: int, found: dict[str, Any], notes: Notes) -> dict[str, Any]:
    """Keeps the number of processes, which `launcher: auto` would otherwise take from the GPUs."""
    resources, line = found["resources"], call.top.line
    own = [ranks.of_stage(stage) for stage in ranks.launchers(call)][by_srun:]
    if own and not (by_srun and tasks > 1):
        by_tasks = LAUNCHER_OF.get(own[-1].kind) == "mpi"
        each = own[-1].on_each_of(resources["nodes"]) or (tasks if by_tasks else resources["gpus"])
        found["launcher"] = LAUNCHER_OF.get(own[-1].kind, "torchrun") if call.script else None
    elif by_srun and tasks * resources["nodes"] > 1:
        each = tasks
        found["launcher"] = (
            "srun" if own or (tasks > 1 and ranks.spawner([call._replace(stages=call.stages[1:])])[0]) else None
        )
        if tasks == 1 < resources["gpus"]:
            notes.append((line, notice("script_one_task_per_node")))
    else:
        each = 0
        found["launcher"] = "none" if resources["gpus"] > 1 else None
        if resources["nodes"] > 1:
            notes.append((line, notice("script_one_node", nodes=resources["nodes"])))
            resources["nodes"] = 1
    if each and each != (resources["gpus"] or 1):
        resources["tasks_per_node"] = each
    return found


def _exports(command: str, before: list[Statement], notes: Notes) -> list[str]:
    """A command that is more than a program runs in a shell of its own, which needs the script's variables."""
    if Layout("none", 1, 1, 1).program(command) == command:
        return []
    used = set(re.findall(r"\$\{?(\w+)", command))
    own = [(each, *pair) for statement in before for each in statement.commands for pair in syntax.assigned(each)]
    hidden = {name: (each.line, typed) for each, name, typed in own if name in used and each.words[0] != "export"}
    for name, (line, typed) in hidden.items():
        if typed.startswith("("):
            notes.append((line, notice("script_shell_array", name=name)))
    return [f"export {' '.join(hidden)}"] if hidden else []


def _check(script: Path, text: str, kept: list[str], options: Options, notes: Notes) -> None:
    def line_of(part: str) -> int:
        return text.count("\n", 0, max(0, text.find(part))) + 1

    for code in kept:
        if opener := shell.unclosed(code):
            raise ProfsweepError(
                f"{shown(script)}:{line_of(code[:20])}: opens a {opener} and never closes it. Close it."
            )
        if damaged := re.search("(?m)^[^#\n]*\ufffd", code):
            raise ProfsweepError(
                f"{shown(script)}:{line_of(damaged[0].strip())}: is not UTF-8. Save the file as UTF-8."
            )
        argument = re.search(r"\$[1-9@*]|\$\{[1-9@*]\}", re.sub("'[^']*'", "", code))
        if argument and not any(each.words[:1] == ("function",) for each in syntax.parse(code)):
            notes.append((line_of(argument[0]), notice("script_argument", argument=argument[0])))
    if options.get("export", "ALL").split(",")[0].upper() != "ALL":
        notes.append((0, notice("script_export_ignored")))


def _verbatim(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _verbatim(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_verbatim, value))
    return verbatim(value) if isinstance(value, str) else value
