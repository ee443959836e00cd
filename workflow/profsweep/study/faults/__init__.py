"""What is wrong with a config that the schema accepts."""

from typing import NamedTuple

from profsweep.results.notices import Notice, placed
from profsweep.study.commands.calls import Call
from profsweep.study.settings.scalars import Scalar
from profsweep.study.settings.yamlfile import shown


class Fault(NamedTuple):
    where: str
    notice: Notice
    fatal: bool = False
    """It can never have worked as meant, so it is refused. Any other is a warning."""

    @property
    def message(self) -> Notice:
        return placed(self.notice, self.where)


def place(command: Scalar, call: Call, word: str) -> str:
    """The file and line of a word of a call."""
    return f"{shown(call.script)}:{call.simple.line}" if call.script else command.origin_of(word)
