"""Splits shell code into its simple commands, and gives their words as far as they are known without running it."""

import re
import shlex
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from profsweep.study.commands.shell import word_end

UNKNOWN = "\x01"
"""Stands for text that only running the code would give."""
ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)\+?=(.*)", re.DOTALL)
VARIABLE = re.compile(r"(?<!\\)\$(?:(\w+)|\{(\w+)(?:\[[@*]\])?\})")

_COMPUTED = re.compile(r"\$\(\([^()]*\)\)|[$<>]\([^()]*\)|`[^`]*`|\$\{\w+(?!\[[@*]\])[^\w}][^{}]*\}")
_TOKEN = re.compile(
    r"(?P<blank>(?:[ \t\r]|\\\n)+|#.*)|(?P<redirection>(?:\d*|&)(?:<<<|<<-?|>>|[<>]&|>\||[<>])(?!\()[ \t]*)"
    r"|(?P<joint>&&|\|\||\|&|[;&|\n])"
)
_FUNCTION = re.compile(r"function\s+([\w:.-]+)(?:\s*\(\))?|([\w:.-]+)\s*\(\)")
_DEPTH = dict.fromkeys(("if", "for", "while", "until", "case", "{"), 1) | dict.fromkeys(("fi", "done", "esac", "}"), -1)
# A command may follow these directly. The last is a pattern of `case`.
_KEYWORD = re.compile(r"if|then|elif|else|while|until|do|\{|!|[^(]*\)")


class Simple(NamedTuple):
    """A command with its arguments, a keyword such as `then`, or `function NAME`."""

    words: tuple[str, ...]
    """As typed, with their quotes."""
    redirections: tuple[str, ...]
    start: int
    end: int
    line: int
    joint: str
    """What joins it to the command before: `&&`, `|`, a line end..."""
    nested: bool
    """It is part of a condition, a loop or a function."""
    statement: int
    """Commands that are joined by `&&`, `||` or `|`, or are in one block, share this number."""


@lru_cache(maxsize=256)
def parse(code: str) -> tuple[Simple, ...]:
    commands: list[Simple] = []
    words: list[str] = []
    redirections: list[str] = []
    documents: list[str] = []
    at = start = end = depth = statement = 0
    joint = "\n"

    def close(next_joint: str) -> None:
        nonlocal depth, statement, joint
        if words or redirections:
            statement += depth == 0 and joint in ("\n", ";", "&")
            before, depth = depth, max(0, depth + _DEPTH.get("".join(words[:1]), 0))
            line, nested = code.count("\n", 0, start) + 1, before + depth > 0
            commands.append(Simple(tuple(words), tuple(redirections), start, end, line, joint, nested, statement))
            joint = next_joint
            words.clear()
            redirections.clear()

    while at < len(code):
        token = _TOKEN.match(code, at)
        start = start if words or redirections else at
        if token and token["blank"]:
            at = token.end()
        elif token and token["joint"]:
            at = token.end()
            while documents and token[0] == "\n":
                last = re.compile(rf"^\t*{re.escape(documents.pop(0))}$", re.MULTILINE).search(code, at)
                at = end = last.end() if last else len(code)
                if not (words or redirections):
                    commands[-1] = commands[-1]._replace(end=end)
            close(token[0])
        elif token:
            end = word_end(code, token.end())
            redirections.append(code[at:end])
            if re.match(r"\d*<<(?!<)", token[0]):
                documents.append(re.sub(r"""['"\\]""", "", code[token.end() : end]))
            at = end
        elif not words and (function := _FUNCTION.match(code, at)):
            words += ["function", function[1] or function[2]]
            at = end = function.end()
            close("")
        else:
            end = word_end(code, at)
            words.append(code[at:end].removesuffix("\\\n"))
            at = end
            if len(words) == 1 and _KEYWORD.fullmatch(words[0]):
                close("")
    close("")
    return tuple(commands)


def expand(word: str, variables: Mapping[str, str]) -> list[str]:
    """The arguments that a typed word gives. A variable that is not among `variables` stays as it is."""
    if not re.search(r"""[$'"\\`(]""", word):
        return [word]
    word = word.replace("\\\n", "")
    while _COMPUTED.search(word):
        word = _COMPUTED.sub(UNKNOWN, word)
    if word.startswith("("):
        return [UNKNOWN]
    word = re.sub(r'^"(\$\{\w+\[@\]\})"$', r"\1", word)
    filled = VARIABLE.sub(lambda found: variables.get(found[1] or found[2], found[0]), word)
    try:
        return shlex.split(word if word.startswith("'") else filled.replace("\\$", "$"))
    except ValueError:
        return [UNKNOWN]


def assigned(simple: Simple) -> list[tuple[str, str]]:
    """The variables that a command sets for the commands after it, each with its value as typed."""
    declares = simple.words[:1] in (("export",), ("declare",), ("local",), ("readonly",))
    found = [ASSIGNMENT.fullmatch(word) for word in simple.words]
    return [(each[1], each[2]) for each in found if each] if declares or all(found) else []


def assign(simple: Simple, variables: dict[str, str]) -> None:
    for name, typed in assigned(simple):
        is_array = typed.startswith("(")
        items = [word for part in parse(typed[1:-1]) for word in part.words] if is_array else [typed]
        value = " ".join(text for item in items for text in expand(item, variables))
        if f"{name}+={typed}" in simple.words:
            value = variables.get(name, UNKNOWN) + " " * is_array + value
        # The limit stops `A=$A$A` on many lines from filling the memory.
        variables[name] = UNKNOWN if simple.nested or len(value) > 100_000 else value
