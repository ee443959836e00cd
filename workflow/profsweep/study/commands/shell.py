"""Puts values into shell code so that they stay text."""

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

# Characters from Unicode's private area mark what only the job knows (a variable), and where a value will go.
_VARIABLE = re.compile("\ue000(\\w+)\ue001")
_SLOT = re.compile("\ue002([0-9]+)\ue003")
RESERVED = re.compile("[\0\ue000-\ue003]")
_HARMLESS = re.compile(r"[\w@%+=:,./-]+", re.ASCII)

_CLOSERS = {"'": "'", '"': '"', "$'": "'", "`": "`", "$(": ")", "(": ")", "${": "}", "((": "))", "#": "\n"}
_OPENERS = {
    "code": re.compile(r"""\$?\(\(|\$\(|\$\{|\$'|<<<|<<|\[\[|['"`(]|(?<![^\s;&|(])#"""),
    "quoted": re.compile(r"\$\(\(|\$\(|\$\{|`"),
}
_CODE = ("", "$(", "(")
_NOT_A_PROGRAM = re.compile(r"(\w+\+?=|(time|exec|source|\.|cd|if|for|while|until|case|eval|export|command|!|\{)\s)")


class UnsafePlaceError(ValueError):
    """A value stands where no quoting is sure to keep it text."""


@dataclass
class Slots:
    """Collects values while a template renders. Each is one word's text, or a list of whole arguments."""

    values: list[str | list[str]] = field(default_factory=list)

    def mark(self, value: str | list[str]) -> str:
        # A macro's output comes through again, with marks already in it.
        self.values.append(self.fill_text(value) if isinstance(value, str) else value)
        return f"\ue002{len(self.values) - 1}\ue003"

    def fill_text(self, text: str) -> str:
        return _SLOT.sub(lambda slot: _joined(self.values[int(slot[1])]), text)

    def fill_code(self, code: str) -> str:
        places = _scan(code)[0]
        return _SLOT.sub(lambda slot: _quote_in(self.values[int(slot[1])], places[slot.start()]), code)


def variable(name: str) -> str:
    """Stands for an environment variable of the job, in text that `quote` will see."""
    return f"\ue000{name}\ue001"


def quote(text: object) -> str:
    """One shell word."""
    pieces = _VARIABLE.split(str(text))
    words = (f'"${{{piece}}}"' if index % 2 else piece and shlex.quote(piece) for index, piece in enumerate(pieces))
    return "".join(words) or "''"


def path(text: str) -> str:
    """One shell word, in which a leading `~` and each `$NAME` are the job's to fill in."""
    text = re.sub(r"^~(?=/|$)", "${HOME}", text)
    return quote(re.sub(r"\$(\{)?([A-Za-z_]\w*)(?(1)\})", lambda found: variable(found[2]), text, flags=re.ASCII))


def expand(text: str, environment: Mapping[str, str]) -> str:
    return _VARIABLE.sub(lambda found: environment[found[1]], text)


def variables_in(text: str) -> list[str]:
    return sorted(set(_VARIABLE.findall(text)))


def readable(text: str) -> str:
    return _VARIABLE.sub(r"${\1}", text)


def as_program(code: str) -> str:
    """Shell code as a program with arguments, which a profiler or launcher can start."""
    code = code.strip()
    return f"bash -o pipefail -c {shlex.quote(code)}" if _scan(code)[1] or _NOT_A_PROGRAM.match(code) else code


def unclosed(code: str) -> str:
    """A quote or bracket that the code leaves open, which would swallow the rest of the job script."""
    return _scan(code)[2]


def word_end(code: str, start: int) -> int:
    """Where the word that begins at `start` ends. Whatever is in quotes or brackets belongs to it."""
    stack: list[str] = []
    ends = (at for at, _ in _walk(code, start, stack) if at > start and not stack and code[at] in " \t\n;&|<>")
    return next(ends, len(code))


def _joined(value: str | list[str]) -> str:
    return value if isinstance(value, str) else " ".join(value)


def _quote_in(value: str | list[str], place: str) -> str:
    if place in _CODE:
        return quote(value) if isinstance(value, str) else " ".join(map(quote, value))
    text = _joined(value)
    if not text or _HARMLESS.fullmatch(text):
        return text
    if place in ("'", '"'):
        return f"{place}{quote(text)}{place}"
    raise UnsafePlaceError(readable(text))


def _scan(code: str) -> tuple[dict[int, str], bool, str]:
    """The construct around each slot, whether the code is more than one command, and what it leaves open."""
    places: dict[int, str] = {}
    stack: list[str] = []
    compound = lost = False
    for at, token in _walk(code, 0, stack):
        top = stack[-1] if stack else ""
        if code[at] == "\ue002":
            # After a `$` or a backslash, an opening quote would mean something else.
            odd = code[at - 1 : at] in ("$", "\\") and top != "'"
            places[at] = "?" if lost or odd or not set(stack) <= {*_CODE, "'", '"'} else top
        compound |= not stack and (code[at] in ";&|<>(\n" or token in ("#", "[["))
        # A here-document has rules of its own, and a `case` pattern's bracket closes nothing.
        lost |= token == "<<" or (top in ("$(", "(") and code.startswith("case ", at))
    return places, compound, "" if lost else next((token for token in stack if token != "#"), "")


def _walk(code: str, at: int, stack: list[str]) -> Iterator[tuple[int, str]]:
    """Each place that is not escaped and closes nothing, with what opens there. `stack` has what is open so far."""
    while at < len(code):
        top, step = stack[-1] if stack else "", 1
        if code[at] == "\\" and top not in ("'", "#"):
            step = 1 if code[at + 1 : at + 2] == "\ue002" else 2
        elif top and code.startswith(_CLOSERS[top], at):
            step = len(_CLOSERS[stack.pop()])
        else:
            opener = (
                None if top in ("'", "$'", "#", "`") else _OPENERS["quoted" if top == '"' else "code"].match(code, at)
            )
            token = opener[0].replace("$((", "((") if opener else ""
            yield at, token
            if token in _CLOSERS and not (token == "#" and top in ("${", "((")):
                stack.append(token)
            step = len(opener[0]) if opener else 1
        at += step
