"""Works out what a command needs to exist, as far as that can be told without running it."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from profsweep.study.commands.syntax import ASSIGNMENT, UNKNOWN, expand, parse

_PYTHON = re.compile(r"(.*/)?python[\d.]*")
# Each starts the program that is named after its own options, in the same environment.
_STARTERS = re.compile(r"(.*/)?(mpirun|mpiexec|horovodrun|poprun|srun|nice|numactl|taskset|timeout|stdbuf)")
# After one of these, what the command finds cannot be told either.
_OPAQUE = re.compile(r"source|\.|eval|export|module|ml|pushd|if|for|while|until|case|function|\{|!|-.*")


class Need(NamedTuple):
    kind: Literal["program", "file", "module", "folder", "search_path", "own_python", "next_command", "unknown"]
    """A `folder` is one that it changes into. After `unknown`, nothing more can be told."""
    word: str = ""


def needs(command: str) -> list[Need]:
    """In the order in which the shell would meet them."""
    met: list[Need] = []
    for simple in parse(command):
        words = [word for typed in simple.words for word in expand(typed, {})]
        if words and any(need.kind == "program" for need in met):
            met.append(Need("next_command"))
        while words and ((found := ASSIGNMENT.fullmatch(words[0])) or words[0] in ("env", "time", "exec")):
            if found and found[1] in ("PATH", "PYTHONPATH"):
                met.append(Need("unknown") if UNKNOWN in found[2] else Need("search_path", found[0]))
            words = words[1:]
        if not words:
            continue
        unknown = UNKNOWN in words[0] or (words[0] == "cd" and (len(words) != 2 or UNKNOWN in words[1]))
        if unknown or _OPAQUE.fullmatch(words[0]) or words[1:2] == ["activate"]:
            return [*met, Need("unknown")]
        met += [Need("folder", words[1])] if words[0] == "cd" else _of_program(words)
    return met


def _of_program(words: list[str]) -> Iterator[Need]:
    program, *arguments = words
    yield Need("program", program)
    if _STARTERS.fullmatch(program):
        at = next((index for index, word in enumerate(arguments) if _PYTHON.fullmatch(word)), None)
        if at is not None:
            yield from _of_program(arguments[at:])
    elif arguments[:1] == ["run"]:
        yield Need("own_python")  # `conda run` and `uv run` choose an interpreter of their own
    elif _PYTHON.fullmatch(program) or program.endswith(("torchrun", "sh", "accelerate", "deepspeed")):
        for before, word in zip([program, *arguments], arguments, strict=False):
            if before == "-c" or (UNKNOWN in word and (before == "-m" or word.endswith((".py", ".sh")))):
                return
            if before == "-m":
                yield Need("module", word)
                return
            if word.endswith((".py", ".sh")) and "=" not in word and not re.search(r"[*?]", word):
                yield Need("file", word)
                return
