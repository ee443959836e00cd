"""Finds the files of one run, and divides them into timelines and each supplement's."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any

from profsweep import digests, listing
from profsweep.errors import ProfsweepError
from profsweep.postprocess import supplements
from profsweep.results.record import RunRecord
from profsweep.trace import store, unread
from profsweep.trace.readers import companions, readers
from profsweep.trace.sources import traces_among


@dataclass
class Inputs:
    timelines: list[Path] = field(default_factory=list)
    claimed: dict[Any, list[Path]] = field(default_factory=dict)
    """By supplement."""
    capture: Path | None = None
    """The run's folder, if the files are those of a capture."""

    @property
    def files(self) -> list[Path]:
        return [*self.timelines, *(file for own in self.claimed.values() for file in own)]

    def stamp(self) -> str:
        """Changes with any file that the analysis reads."""
        others = [*map(companions, self.timelines), self.capture.rglob("*") if self.capture else ()]
        files = filter(Path.exists, chain(self.files, *map(sorted, others)))
        states = [(str(file.absolute()), file.stat()) for file in files]
        return digests.of([(name, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for name, state in states])


def captured(run: Path) -> Inputs:
    inputs = Inputs(capture=run)
    _add_among(inputs, (run / "raw").rglob("*"))
    _add_elsewhere(inputs, run)
    return inputs


def brought(*paths: Path) -> Inputs:
    """Each path is a file, or a folder of ranks, or a run's folder in some results."""
    inputs = Inputs()
    for path in paths:
        try:
            if not path.exists():
                raise ProfsweepError(f"{path} does not exist.")
            if path.is_dir():
                _add_folder(inputs, path)
            else:
                inputs.timelines += _unclaimed(inputs, [path]) if path.is_file() else [path]
        except OSError as error:
            raise ProfsweepError(f"{error.filename or path} cannot be read: {error.strerror or error}.") from error
    return inputs


def _add_folder(inputs: Inputs, folder: Path) -> None:
    before = len(inputs.files)
    if (folder / RunRecord.FILE).is_file():
        inputs.capture = folder
        _add_among(inputs, (folder / "raw").rglob("*"))
        inputs.timelines = inputs.timelines or store.files_in(folder)
    if len(inputs.files) == before:
        _add_among(inputs, folder.iterdir())
        # The first rank may lie in the folder itself, and only the others have one each.
        if len(inputs.files) == before or not (folder / "rank0").is_dir():
            _add_among(inputs, folder.glob("rank[0-9]*/*"))
    if len(inputs.files) == before:
        _add_below(inputs, folder)
    _add_elsewhere(inputs, folder)
    if len(inputs.files) == before:
        if other := next(filter(None, map(unread.explain, filter(Path.is_file, sorted(folder.iterdir())))), None):
            raise ProfsweepError(f"{folder} holds no trace that can be read. {other}")
        inner = sorted(entry.name for entry in folder.iterdir() if entry.is_dir() and not entry.name.startswith("."))
        hint = f" Each path is one run, so name the folders inside it, such as {folder / inner[0]}." if inner else ""
        raise ProfsweepError(f"{folder} holds no trace.{hint}")


def _add_below(inputs: Inputs, folder: Path) -> None:
    """Hosts may each have a folder there, but so has each capture."""
    patterns = [
        (inner, f"*{end}") for one in readers() for inner in getattr(one, "FOLDERS", ()) for end in one.SUFFIXES
    ]
    files = sorted(file for inner, name in patterns for file in folder.glob(f"{inner}/{name}"))
    if len({file.name for file in files}) < len(files):
        raise ProfsweepError(
            f"{folder} holds several captures. Each path is one run: name one, such as {files[-1].parent}."
        )
    _add_among(inputs, files)


def _add_among(inputs: Inputs, paths: Iterable[Path]) -> None:
    files = sorted((path for path in paths if path.is_file() and not path.name.startswith(".")), key=_natural)
    inputs.timelines += traces_among(_unclaimed(inputs, files))


def _unclaimed(inputs: Inputs, files: list[Path]) -> list[Path]:
    for supplement in listing.modules(supplements.__name__):
        if hasattr(supplement, "claims") and (own := list(filter(supplement.claims, files))):
            inputs.claimed.setdefault(supplement, []).extend(own)
            files = [file for file in files if file not in own]
    return files


def _add_elsewhere(inputs: Inputs, folder: Path) -> None:
    for supplement in listing.modules(supplements.__name__):
        if hasattr(supplement, "elsewhere") and (own := supplement.elsewhere(folder)):
            inputs.claimed[supplement] = sorted({*inputs.claimed.get(supplement, ()), *own}, key=_natural)


def _natural(path: Path) -> list[tuple[int, str]]:
    """worker2 comes before worker10."""
    return [(int(number or -1), text) for number, text in re.findall(r"(\d*)(\D*)", str(path))]
