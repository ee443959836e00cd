import ast
import sys
from argparse import Namespace
from collections import UserDict, namedtuple

import numpy as np
import pytest

from profsweep.probe import expressions


class Config(UserDict):
    def __getattr__(self, name):
        if name not in self.data:
            raise AttributeError(name)
        return self.data[name]


class Slotted:
    __slots__ = ("steps",)


class Watchful:
    """It must not be asked anything."""

    limit = 9

    @property
    def step(self):
        pytest.fail("a property was called")

    def __getattr__(self, name):
        if name == "other":
            pytest.fail("it was asked for an attribute")
        raise AttributeError(name)

    def __add__(self, other):
        pytest.fail("it was added to")


ARGS, HYDRA = Namespace(epochs=3), Config(train=Config(steps=50))
FIELDS, SLOTTED, WATCHFUL = namedtuple("Fields", "steps")(7), Slotted(), Watchful()
SLOTTED.steps = np.int64(8)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("ARGS.epochs + 1, 10**3 // 4", [4, 250]),
        ("HYDRA.train.steps, FIELDS.steps, SLOTTED.steps, WATCHFUL.limit", [50, 7, 8, 9]),
        *[(f"1, {unknown}", []) for unknown in ("WATCHFUL.step", "WATCHFUL.step.n", "WATCHFUL.other", "WATCHFUL + 1")],
        *[(f"1, {unknown}", []) for unknown in ("unset", "HYDRA.unset", "len(HYDRA)", "1 / 0", "'text'")],
    ],
)
def test_only_what_needs_none_of_the_users_code_is_worked_out(text, values):
    assert expressions.numbers(ast.parse(text, mode="eval").body.elts, sys._getframe()) == values


def test_a_flag_of_absl_is_looked_up():
    flags = pytest.importorskip("absl.flags")
    given = flags.FlagValues()
    flags.DEFINE_integer("steps", 60, "", flag_values=given)
    given.mark_as_parsed()

    assert expressions.numbers([ast.parse("given.steps", mode="eval").body], sys._getframe()) == [60]
