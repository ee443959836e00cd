"""What is wrong with a config that the schema accepts."""

from typing import NamedTuple

from profsweep.study.commands.calls import Call
from profsweep.study.settings.scalars import Scalar
from profsweep.study.settings.yamlfile import shown


class Fault(NamedTuple):
    where: str
    problem: str
    remedy: str
    """One sentence."""
    fatal: bool = False
    """It can never have worked as meant, so it is refused. Any other is a warning."""

    def __str__(self) -> str:
        return f"{self.where}: {self.problem} {self.remedy}"


def place(command: Scalar, call: Call, word: str) -> str:
    """The file and line of a word of a call."""
    return f"{shown(call.script)}:{call.simple.line}" if call.script else command.origin_of(word)
