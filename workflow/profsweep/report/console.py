"""A console on which users' text stays text."""

import re
import shutil
import sys

from rich.console import Console
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def console() -> Console:
    """A log file or a pipe has no width of its own, so nothing is folded there."""
    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else 200
    return Console(width=width, markup=False, emoji=False, highlight=False)


def plain(text: object, style: str = "") -> Text:
    """Escape sequences in a kernel's name or a log line must not reach the terminal."""
    encoding = sys.stdout.encoding or "utf-8"
    return Text(_CONTROL.sub(" ", str(text)).encode(encoding, "replace").decode(encoding), style)


def say(text: object, style: str = "") -> None:
    """The terminal folds a long line, so that a command or a path in it can be copied."""
    console().print(plain(text, style), soft_wrap=True)
