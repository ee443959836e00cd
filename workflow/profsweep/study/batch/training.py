"""Finds the command that trains among those of a batch script, and takes it out of what only sbatch needs."""

import os
import re
from collections.abc import Sequence
from typing import NamedTuple

from profsweep.results.notices import notice
from profsweep.study.batch.directives import SHAPE, Notes, Options, long_name
from profsweep.study.commands import ranks, syntax
from profsweep.study.commands.calls import Call, stages

_SOMETHING_ELSE = re.compile(
    r"(?<![a-z])(prep(are|roc\w*)?|download|fetch|stage|setup|install|build|make|convert|tokeni[sz]e|check|eval(uate)?"
    r"|test|plot|upload|export|notify|monitor|tensorboard|wandb|venv|curl|wget|mail)(?![a-z])"
)
_TRAINS = re.compile(r"train|fine.?tun|(?<![a-z])(fit|main|sft)(?![a-z])")
# Options of srun that profsweep's own srun has, or can do without.
_INCIDENTAL = re.compile(
    r"-[luvKWQ]|label|unbuffered|verbose|quiet|kill-on-bad-exit|wait|jobid|job-name|output|error|open-mode|time|exact"
    r"|exclusive|overlap|(cpu|gpu|mem|accel)-bind|hint"
)


class Training(NamedTuple):
    code: str
    srun: Options | None
    """What the srun in front of it asked for; None if there was none."""


def choose(calls: Sequence[Call], notes: Notes) -> Call | None:
    def likelihood(call: Call) -> tuple[bool, ...]:
        name = " ".join(
            [os.path.basename(call.program), *(word for word in call.stages[-1].words[1:2] if word.isalpha())]
        )
        is_one_liner = any(option == "-c" for stage in call.stages[-2:] for option, _ in stage.options)
        is_python = any(stage.kind == "python" for stage in call.stages) or call.program.endswith(".py")
        is_other = is_one_liner or call.stages[-1].kind != "" or bool(_SOMETHING_ELSE.search(name.lower()))
        return not is_other, bool(_TRAINS.search(name.lower())), bool(ranks.launchers(call)), is_python

    programs = [call for call in calls if not call.is_chore and call.stages[-1].kind != "sbatch"]
    best = max(programs, key=lambda call: (likelihood(call), len(call.stages[-1].words)), default=None)
    if best and any(call.top != best.top and likelihood(call)[0] for call in programs):
        notes.append((best.top.line, notice("script_several_programs")))
    return best


def extract(call: Call, text: str, variables: dict[str, str], notes: Notes) -> Training:
    """Its words as they were typed, without a log file, and without an srun that profsweep's own can stand in for."""
    simple = call.top
    typed = list(simple.words)
    prefix = []
    while typed and (syntax.ASSIGNMENT.fullmatch(typed[0]) or typed[0] in ("time", "exec", "nohup")):
        prefix += [word for word in [typed.pop(0)] if "=" in word]
    expanded = [syntax.expand(word, variables) for word in typed]
    first, *rest = stages([word for words in expanded for word in words])
    srun = None
    if first.kind == "srun":
        asked = {long_name(name): value for name, value in first.options}
        srun = {
            name: value for name, value in asked.items() if SHAPE.fullmatch(name) and not re.search(r"[$\x01]", value)
        }
        others = [name for name in asked if not SHAPE.fullmatch(name) and (name, asked[name]) != ("export", "ALL")]
        needed = [name for name in others if not _INCIDENTAL.fullmatch(name)]
        # A container's options cannot go, but another launcher must be started by our srun.
        stays = needed and (
            len(ranks.launchers(call)) == 1 or any(re.match("container|environment", n) for n in needed)
        )
        sizes = [sum(map(len, expanded[:count])) for count in range(len(typed))]
        if rest and not stays and len(first.words) in sizes:
            del typed[: sizes.index(len(first.words))]
            if others:
                names = [name if name[0] in "-$" else f"--{name}" for name in others]
                notes.append((simple.line, notice("script_srun_options", options=names)))
    if logs := [each for each in simple.redirections if not re.match(r"\d*<|\d*>&\d", each)]:
        notes.append((simple.line, notice("script_redirection", redirection=logs[0])))
    source = text[simple.start : simple.end]
    words = ["env", *prefix] * bool(prefix) + typed + [each for each in simple.redirections if each.startswith("<")]
    lines = (
        f"\\\n  {word}" if at and re.search(rf"\\\n\s*{re.escape(word)}(\s|$)", source) else word
        for at, word in enumerate(words)
    )
    return Training(source if any(each.startswith("<<") for each in simple.redirections) else " ".join(lines), srun)
