"""analysis.json: a run's figures, and a checksum of each table that was made with them."""

import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from profsweep.errors import ProfsweepError
from profsweep.results import notices
from profsweep.results.files import read_record, write_record

FILE = "analysis.json"
_WITHDRAWN = f".{FILE}"


def withdraw(folder: Path) -> None:
    """It goes first and comes back last, so that tables of two analyses never pass for one."""
    with suppress(FileNotFoundError):
        (folder / FILE).replace(folder / _WITHDRAWN)


def seal(folder: Path, about: Mapping[str, Any], tables: Iterable[str]) -> None:
    checksums = {name: _checksum(folder / f"{name}.csv") for name in tables}
    write_record(folder / FILE, {**about, "warnings": notices.to_json(about["warnings"]), "tables": checksums})
    (folder / _WITHDRAWN).unlink(missing_ok=True)


def last(folder: Path) -> dict[str, Any]:
    """The latest that can be read, even if its tables are gone. Empty if there is none."""
    for name in (FILE, _WITHDRAWN):
        with suppress(OSError, ProfsweepError):
            return _load(folder / name)
    return {}


def read(folder: Path) -> dict[str, Any]:
    """Raises ProfsweepError unless every table is as it was written."""
    about = _load(folder / FILE)
    if not isinstance(about.get("metrics"), dict) or not isinstance(about.get("tables", {}), dict):
        raise damaged(folder / FILE)
    for path in _changed(folder, about):
        raise damaged(path)
    return about


def has_its_tables(folder: Path, about: Mapping[str, Any]) -> bool:
    return (folder / "steps.csv").is_file() and not any(_changed(folder, about))


def _load(path: Path) -> dict[str, Any]:
    about = read_record(path)
    try:
        return about | {"warnings": notices.from_json(about.get("warnings", []))}
    except (TypeError, KeyError) as error:
        raise damaged(path) from error


def _changed(folder: Path, about: Mapping[str, Any]) -> Iterator[Path]:
    """A table whose checksum is unknown need only be there."""
    for name, checksum in about.get("tables", {}).items():
        if not (path := folder / f"{name}.csv").is_file() or checksum not in (None, _checksum(path)):
            yield path


def is_whole(folder: Path) -> bool:
    with suppress(OSError, ProfsweepError):
        return bool(read(folder))
    return False


def damaged(path: Path) -> ProfsweepError:
    state = "damaged or has been edited" if path.exists() else "missing"
    return ProfsweepError(f"{path} is {state}. Run the study, or `profsweep analyze`, again to make it anew.")


def _checksum(path: Path) -> int:
    return zlib.crc32(path.read_bytes())
