"""From a setting's edits to the changed files and command."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import libcst as cst

from profsweep.probe import edits as kinds
from profsweep.probe.libraries import installed_package
from profsweep.trials.sight import Edit, Note
from profsweep.tune.patch import arguments, statements
from profsweep.tune.patch.source_file import SourceFile, UnwritableError

_LEFT_OUT = re.compile(rf"(, )?\w+={kinds.VALUE}\b")
_OF_A_SHELL = re.compile(r"[|;&<>\n]")


@dataclass(frozen=True)
class Program:
    """What may be edited."""

    files: Sequence[Path] = ()
    """The source and config files that it has read."""
    scripts: Sequence[Path] = ()
    """Those that start it."""
    command: str = ""
    """Empty for a batch script."""
    config: Path | None = None
    """The study's, if the command stands there."""


class Line(NamedTuple):
    """An edit as it is shown."""

    remedy: str
    file: Path | None
    line: int
    text: str


@dataclass
class Patch:
    files: dict[Path, bytes] = field(default_factory=dict)
    command: str = ""
    """Empty if it stays as it is."""
    lines: list[Line] = field(default_factory=list)


def write(program: Program, notes: Mapping[str, Note], remedies: Mapping[str, Any]) -> Patch:
    """Raises UnwritableError. `notes` are those of the program without any edit."""
    writer = _Writer(program)
    # Whether workers can persist depends on how many there are.
    for name in sorted(remedies, key=lambda name: name == "persistent_workers"):
        note = notes.get(name, Note())
        if not note.edits:
            raise UnwritableError("its place in the program is unknown")
        for edit in note.edits:
            writer.make(name, edit, remedies[name], note.own)
    return writer.finish()


def text_of(edit: Edit, value: Any) -> str:
    code = _LEFT_OUT.sub("", edit.text) if value is True else edit.text
    return code.replace(kinds.VALUE, f'"{value}"' if isinstance(value, str) else str(value))


class _Writer:
    def __init__(self, program: Program) -> None:
        self._program, self._patch = program, Patch()
        self._sources: dict[Path, SourceFile] = {}
        self._values: list[tuple[Path, re.Pattern[bytes], bytes]] = []
        """Replacements in files that are not edited as Python."""
        self._origins: set[str] = set()

    def make(self, remedy: str, edit: Edit, value: Any, own: int | None) -> None:
        text, path = text_of(edit, value), Path(edit.file)
        if edit.kind == kinds.ARGUMENT:
            return self._set_arguments(remedy, edit, text, own)
        file = self._source(edit.file)
        if edit.kind == kinds.ABOVE:
            statements.put_above(file, edit.line, text)
            text += "  # above this line"
        elif edit.kind == kinds.AROUND:
            statements.put_around(file, edit.line, text)
            text += "  # around the forward pass"
        elif edit.kind == kinds.SWITCH_OFF:
            statements.switch_off(file, edit.line)
        else:
            wanted = _parsed(text)
            if not (call := arguments.call_for(file, edit.line, wanted)):
                raise UnwritableError(f"{path.name}:{edit.line} makes the call through another function")
            arguments.extend_first(file, call, file.code(wanted.args[0].value).removeprefix("module"))
        return self._patch.lines.append(Line(remedy, path, edit.line, text))

    def finish(self) -> Patch:
        files = {path: source.written() for path, source in self._sources.items()}
        for path, pattern, value in self._values:
            files[path] = pattern.sub(rb"\g<1>" + value, files.get(path) or path.read_bytes())
        self._patch.files = {path: content for path, content in files.items() if content != path.read_bytes()}
        return self._patch

    def _source(self, file: str | Path) -> SourceFile:
        if not (file and Path(file).is_file()):
            raise UnwritableError("its place in the program is unknown")
        if installed_package(str(file)):
            raise UnwritableError(f"its place is in the installed package {installed_package(str(file))}")
        path = Path(file).resolve()
        if path not in self._sources:
            self._sources[path] = SourceFile(path.read_bytes())
        return self._sources[path]

    def _set_arguments(self, remedy: str, edit: Edit, text: str, own: int | None) -> None:
        wanted = _parsed(text)
        is_users = bool(edit.file) and not installed_package(edit.file)
        file = self._source(edit.file) if is_users or not edit.origin else None
        call = file and arguments.call_for(file, edit.line, wanted)
        for one in (one for one in wanted.args if not isinstance(one.value, cst.Ellipsis)):
            name, code = one.keyword.value if one.keyword else None, cst.Module([]).code_for_node(one.value)
            if file and call and arguments.set_in_call(file, call, name, cst.parse_expression(file.styled(code)), own):
                line: Line | None = Line(remedy, Path(edit.file), edit.line, text)
            elif edit.origin:
                line = self._set_at_origin(remedy, edit.origin, "False" if own is None else str(own), code)
            elif file and call and not own and arguments.set_beside_unpacked(file, call, name, code):
                line = Line(remedy, Path(edit.file), edit.line, text)
            else:
                raise UnwritableError(f"it is not clear where {Path(edit.file).name}:{edit.line} gets the value from")
            if line and line not in self._patch.lines:
                self._patch.lines.append(line)

    def _set_at_origin(self, remedy: str, origin: Mapping[str, Any], own: str, value: str) -> Line | None:
        if repr(origin) in self._origins:  # two loaders share it
            return None
        self._origins.add(repr(origin))
        if "file" not in origin:
            return self._set_flag(remedy, origin["name"], own, value)
        path = Path(origin["path"]).resolve()
        if installed_package(str(path)) or not path.is_file():
            raise UnwritableError(f"its value is set in {path}")
        old = path.read_bytes().splitlines()[origin["line"] - 1]
        found = re.search(rf"""({re.escape(origin["name"])}["']?\s*[:=]\s*)((?i:{own}))""".encode(), old)
        if not found:
            raise UnwritableError(f"{path.name} has changed")
        new = (value.lower() if found[2].islower() else value).encode()
        if path.suffix == ".py":
            arguments.set_constant(self._source(path), origin["line"], own, value)
            return Line(remedy, path, origin["line"], f"{origin['name']} = {value}")
        # Its line is known by the lines above it.
        pattern = rb"\A((?:[^\n]*\n){%d}%s)%s" % (origin["line"] - 1, re.escape(old[: found.end(1)]), found[2])
        self._values.append((path, re.compile(pattern), new))
        return Line(remedy, path, origin["line"], (found[1] + new).decode().replace('":', ":"))

    def _set_flag(self, remedy: str, flag: str, own: str, value: str) -> Line:
        """Where it is given; or else its default; or else it is added to the command."""
        program, command = self._program, self._patch.command or self._program.command
        with_flag = (path for path in program.files if path.suffix == ".py" and flag.encode() in path.read_bytes())
        definitions = ((path, arguments.flags_definition(self._source(path), flag)) for path in with_flag)
        path, definition = next((pair for pair in definitions if pair[1]), (None, None))
        names = "|".join(map(re.escape, definition[1] if definition else [flag]))
        given = re.compile(rf"""((?<![\w-])(?:{names})(?:=|["']?\s+["']?|(?<=\s-\w)))(?i:{own})(?![\w.])""")

        if found := given.search(command):
            self._patch.command = given.sub(rf"\g<1>{value}", command)
            return self._in_scripts(remedy, [program.config] if program.config else [], given, value) or Line(
                remedy, None, 0, found[1] + value
            )
        if line := self._in_scripts(remedy, program.scripts, given, value):
            return line
        texts = [command, *(script.read_text(errors="replace") for script in program.scripts)]
        if any(re.search(rf"(?<![\w-])({names})[= ]", text) for text in texts):
            raise UnwritableError(f"{flag} gets its value from a variable")
        if path and definition and arguments.set_default(self._source(path), definition[0], own, value):
            return Line(remedy, path, self._source(path).line_of(definition[0]), f"{flag} {value}  # as its default")
        if not command or _OF_A_SHELL.search(command.strip()) or program.scripts:
            raise UnwritableError(f"it is not clear where to add {flag}")
        self._patch.command = f"{command.strip()} {flag} {value}"
        return Line(remedy, None, 0, f"{flag} {value}")

    def _in_scripts(self, remedy: str, paths: Sequence[Path], given: re.Pattern[str], value: str) -> Line | None:
        for path in paths:
            text = path.read_text(errors="replace")
            if found := given.search(text):
                self._values.append((path.resolve(), re.compile(given.pattern.encode()), value.encode()))
                return Line(remedy, path, text.count("\n", 0, found.start()) + 1, found[1] + value)
        return None


def _parsed(text: str) -> cst.Call:
    return cst.ensure_type(cst.parse_expression(text), cst.Call)
