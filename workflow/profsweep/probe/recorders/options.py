"""The program's own command-line options that take a number, which advice may then name."""

from __future__ import annotations

from collections.abc import Iterator

from ..hooks import Call, Hook
from ..imports import after_import
from ..names import Field
from ..parts import Probe

_ACTIONS = Field("_option_string_actions")


def attach(probe: Probe) -> None:
    facts, feature = probe.link.facts, probe.hooks.feature("options")

    def note(call: Call) -> Iterator[None]:
        actions = _ACTIONS.of(call.args[0])
        numeric = {name for name, action in actions.items() if action.type in (int, float) and not action.choices}
        facts["numeric_options"] = sorted(numeric.union(facts.get("numeric_options", ())))
        yield
        for action in () if call.raised else actions.values():
            if type(value := getattr(call.result[0], action.dest, None)) is int:
                probe.flags[action.dest] = max(action.option_strings, key=len), value

    after_import("argparse", lambda _: feature.install(Hook("argparse:ArgumentParser.parse_known_args", note)))
