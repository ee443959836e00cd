"""A module or folder for each format of timeline. A new format is a new one here with the members of `Reader`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from profsweep import listing
from profsweep.trace.model import Trace

Tick = Callable[[], object]


@dataclass(frozen=True)
class Tools:
    nsys: str = "nsys"
    scratch: Path | None = None
    """Where a large temporary file may go; by default the system's folder."""
    tick: Tick = int
    """Called for each rank that has been analysed."""


class Reader(Protocol):
    FORMAT: str
    """For messages: `a PyTorch trace`."""
    SUFFIXES: tuple[str, ...]
    """In a folder, a file named like this must be readable; other files that no reader knows are passed over."""
    # A reader may also have FOLDERS, patterns of those below a user's folder in which its tool leaves the files, and
    # `companions(path)`, the files beside one that are part of it or repeat it.

    def recognises(self, path: Path, alone: bool) -> bool:
        """Judge by content. A file named `alone` may be claimed on a hint, since `read` explains what is wrong."""

    def read(self, path: Path, tools: Tools) -> Iterator[Trace]:
        """Give one trace per process that is a rank, or raise ProfsweepError."""


def readers() -> list[Reader]:
    return [module for module in listing.modules(__name__) if hasattr(module, "recognises")]


def companions(path: Path) -> list[Path]:
    own = (reader for reader in readers() if hasattr(reader, "companions") and reader.recognises(path, False))
    return [file for reader in own for file in reader.companions(path) if file.is_file()]


def forms() -> list[str]:
    """The endings of traces. Where one capture may lie there in several, its reader has FORMS, the best first."""
    return [form for reader in readers() for form in getattr(reader, "FORMS", reader.SUFFIXES)]
