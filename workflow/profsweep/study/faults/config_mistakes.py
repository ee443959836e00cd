"""Slips of typing and pasting, after which a study would run something other than was meant."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from profsweep.results.notices import Notice, notice, placed
from profsweep.study.commands import syntax
from profsweep.study.commands.calls import Call
from profsweep.study.faults import Fault, place
from profsweep.study.settings import schema
from profsweep.study.settings.config import COMMAND_LINE, Study
from profsweep.study.settings.layers import Layer
from profsweep.study.settings.scalars import Scalar
from profsweep.study.settings.values import names_in

_QUOTES, _DASHES = "\u2018-\u201f", "\u2010-\u2015\u2212"
# Only where the shell or YAML would have given the plain character a meaning: a sentence may hold any.
_TYPESET = re.compile(f"(?:^|^[^\\s=]*=)([{_QUOTES}{_DASHES}])|^-[\\w-]*([{_DASHES}])")
# An option, or an override of Hydra's. No program has such a name.
_ARGUMENT = re.compile(r"(--?[A-Za-z][\w.-]*)|([+~]+[\w.@/]+|\w+[./][\w.@/]*(?==))")
_IN_BRACES = re.compile(r"(?<![{$])\{\s*((\w+)[\w.]*)\s*\}")
_RAW = re.compile(r"\{%-?\s*raw.*?endraw\s*-?%\}", re.DOTALL)
_TRACERS, _MANY_STEPS, _MANY_SECONDS = ("torch", "nsys", "xprof"), 500, 120
_OURS = ("nodes", "gpus", "ranks", "run_dir", "python")


def of_command(command: Scalar, calls: Sequence[Call]) -> Iterator[Fault]:
    for before, call in pairwise(calls):
        first = "".join(call.simple.words[:1])
        if call.simple.joint != "\n" or call.simple.nested or before.script != call.script:
            continue
        argument, setting = _ARGUMENT.match(call.program), syntax.ASSIGNMENT.fullmatch(first)
        # `lr=1` may also be a variable, unless nothing follows.
        if argument or (setting and not before.is_chore and not call.stages and not call.script and call is calls[-1]):
            word = argument[0] if argument else first.partition("=")[0]
            if call.script:
                mistake = notice("argument_on_own_line_of_script", word=word)
            else:
                mistake = notice("argument_on_own_line", word=word)
            yield Fault(place(command, call, word), mistake, fatal=bool(argument) and not call.script)
    for call in calls:
        for typed in call.simple.words if not call.is_chore else ():
            if pasted := re.search(r"^\\ (--?[A-Za-z])?|\\ (--[A-Za-z])", typed):
                if call.script:
                    mistake = notice("backslash_before_space_in_script", word=typed)
                else:
                    mistake = notice("backslash_before_space", word=typed)
                yield Fault(place(command, call, "\\"), mistake, fatal=bool(pasted[1]) and not call.script)
            for word in syntax.expand(typed, {}):
                if " " not in word and (found := _TYPESET.search(word)) and (call.script or found[0][-1] in command):
                    yield _typeset(place(command, call, found[0]), found)


def of_window(steps: Any, typed: Any, profiler: str) -> Iterator[Fault]:
    """A tracer holds every event in memory until the window ends."""
    if profiler not in _TRACERS or not isinstance(steps, dict | str):
        return
    steps = {steps: True} if isinstance(steps, str) else steps
    if steps.get("record", 0) > _MANY_STEPS or steps.get("duration", 0) > _MANY_SECONDS or steps.get("epoch"):
        too_long = notice("long_traced_window", profiler=profiler, steps=_MANY_STEPS, duration_s=_MANY_SECONDS)
        yield Fault(schema.origin(typed), too_long)


def of_study(study: Study, layers: Sequence[Layer], own_templates: dict[str, str]) -> Iterator[Fault]:
    """`layers` has the settings of each profiler's runs."""
    axes = dict.fromkeys(axis for point in study.sweep.points for axis in point)
    used = set()
    for key, value in _scalars([*layers, *({"sweep": point} for point in study.sweep.points)]):
        words = [] if key == "command" else value.split() if key == "setup" or value.startswith("-") else [value]
        yield from (_typeset(value.origin_of(found[0]), found) for found in map(_TYPESET.search, words) if found)
        # Where it only changes the throughput, the jobs are still the same.
        if key not in ("sweep", "samples_per_step", "total"):
            used |= names_in(str(value)) if schema.is_template(value) else set()
        for found in _IN_BRACES.finditer(_RAW.sub("", value)) if key != "sweep" else ():
            is_in_template = value.count("{{", 0, found.start()) > value.count("}}", 0, found.start())
            if not is_in_template and (found[2] in axes or (found[2] in _OURS and value.origin != COMMAND_LINE)):
                used.add(found[2])
                yield Fault(value.origin_of(found[0]), notice("single_braces", typed=found[0], name=found[1]))
    text = "\n".join(own_templates.values())
    for named in re.finditer(r"""\bparams\b(?:\.(\w+)\b(?!\()|\[['"](\w+)['"]\])?""", text):
        used |= {named[1] or named[2]} if named.lastindex else set(axes)
    for axis in axes:
        if axis not in used:
            yield Fault(schema.origin(axis), notice("unused_axis", axis=axis))


def of_watch(study: Study, unmatched: Iterable[str]) -> list[Notice]:
    return [placed(notice("unmatched_watch_pattern", pattern=pattern), study.source) for pattern in unmatched]


def _typeset(where: str, found: re.Match[str]) -> Fault:
    character = found[0][-1]
    if re.match(f"[{_QUOTES}]", character):
        return Fault(where, notice("curly_quote", word=found.string, character=character))
    return Fault(where, notice("typographic_dash", word=found.string, character=character))


def _scalars(value: Any, key: str = "") -> Iterator[tuple[str, Scalar]]:
    """Each with the top-level key that it is under."""
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _scalars(item, key or name)
    elif isinstance(value, list):
        for item in value:
            yield from _scalars(item, key)
    else:
        yield key, value
