"""The lines before the training command, as a study's `modules`, `setup` and `env`."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from profsweep.capture.credentials import find_secrets
from profsweep.results.notices import notice
from profsweep.study.batch.directives import Notes
from profsweep.study.commands import syntax
from profsweep.study.commands.calls import stages

_PRINTS = re.compile(r"echo|printf|date|hostname|pwd|ls|env|printenv|which|nvidia-smi|rocm-smi|df|free")
_LITERAL = re.compile(r"""'[^']*'|"[^"$`\\]*"|[\w@%+=:,./-]*""")
# No module or variable matters to these, unless they name it.
_INDIFFERENT = re.compile(r"(cd|mkdir|ulimit|umask) |(export )?(?!\w*(PATH|MODULE|LMOD|HOME))\w+=")
_ACTIVATES = re.compile(r"(source|\.) \S*bin/activate\S*$|export \w+=|\w+=")


class Statement(NamedTuple):
    code: str
    commands: Sequence[syntax.Simple]

    @property
    def words(self) -> tuple[str, ...]:
        """Those of its one command."""
        return self.commands[0].words if len(self.commands) == 1 else ()


def settings(statements: Sequence[Statement], notes: Notes) -> dict[str, Any]:
    """A line leaves `setup` only where that changes nothing: modules come before it, and `env` after."""
    found: dict[str, Any] = {"module_purge": False, "module_paths": [], "modules": []}
    setup: list[Statement] = []
    silent = []
    for statement in statements:
        line, words = statement.commands[0].line, statement.words
        programs = {stage.words[0] for each in statement.commands for stage in stages(each.words)[-1:]}
        prints = words and _PRINTS.fullmatch("".join(programs)) and not statement.commands[0].redirections
        if prints or words == ("module", "list"):
            silent.append(line)
        elif re.fullmatch(r"set( -[euxvo]+| pipefail| errexit| nounset| xtrace)+", " ".join(words)):
            continue  # job.sh has its own
        elif re.fullmatch(r"""(export )?(\w+)="?\$\{\2\}"?""", " ".join(words)):
            continue  # what is left of a credential
        elif programs & {"sbatch", "scancel", "trap"} or re.search(
            r"(\$\(|`) *sbatch|scontrol +requeue", statement.code
        ):
            notes.append((line, notice("script_job_control")))
        elif not (all(_INDIFFERENT.match(each.code) for each in setup) and _take_module(words, found)):
            setup.append(statement)
    if silent:
        notes.append((0, notice("script_printing_left_out", lines=silent)))

    env: dict[str, str] = {}
    for statement in reversed(setup.copy()):
        if not (_INDIFFERENT.match(statement.code) or _ACTIVATES.match(statement.code)) or "$(" in statement.code:
            break
        pairs = syntax.assigned(statement.commands[0]) if statement.words[:1] == ("export",) else []
        values = {name: "".join(syntax.expand(typed, {})) for name, typed in pairs if _LITERAL.fullmatch(typed)}
        others = "\n".join(each.code for each in statements if each is not statement and each in setup)
        is_free = not any(name in env or name == "PATH" or re.search(rf"\b{name}\b", others) for name in values)
        if values and len(values) == len(statement.words) - 1 and is_free and not find_secrets(values):
            setup.remove(statement)
            env = values | env
    return found | {"setup": [statement.code for statement in setup], "env": env}


def _take_module(words: Sequence[str], found: dict[str, Any]) -> bool:
    line = re.fullmatch(
        r"(?:module (load|add|use|purge)|ml(?: (load|use|purge))?)((?: [\w/][\w./+@:-]*)*)", " ".join(words)
    )
    if not line:
        return False
    verb, names = line[1] or line[2], line[3].split()
    if verb == "purge" and not found["modules"]:
        found["module_purge"] = True
    elif verb == "use" and not found["modules"] and all(name.startswith("/") for name in names):
        found["module_paths"] += names
    elif verb in ("load", "add") or (
        not verb and names and names[0] not in ("list", "unload", "swap", "reset", "restore")
    ):
        found["modules"] += names
    else:
        return False
    return True
