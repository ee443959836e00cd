"""trace*.h5: one rank's trace in HDF5, with a group per kind of event and a dataset per column."""

import json
from collections.abc import Mapping
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from isal import isal_zlib

from profsweep.errors import ProfsweepError
from profsweep.results import notices
from profsweep.results.files import replacing
from profsweep.results.migrations import FORMAT_VERSION, upgrade
from profsweep.trace.model import Array, Calls, Columns, Counters, Device, Memory, Ranges, Stacks, Trace, Work

HDF5 = b"\x89HDF\r\n\x1a\n"
_GROUPS: dict[str, type[Columns]] = {
    "work": Work,
    "calls": Calls,
    "ranges": Ranges,
    "memory": Memory,
    "counters": Counters,
    "stacks": Stacks,
}
# Without one of these, an event says nothing.
_ESSENTIAL = {"start_ns", "end_ns", "time_ns", "kind", "name", "value"}
# Without one of these, figures are not empty but rougher.
_TYING = {"correlation", "thread", "device"}
_MARK = "profsweep_format_version"
_CHUNK = 1 << 15


def save(trace: Trace, path: Path) -> None:
    about = {key: value for key, value in vars(trace).items() if key not in _GROUPS}
    about["devices"] = {number: asdict(device) for number, device in trace.devices.items()}
    about["warnings"] = notices.to_json(trace.warnings)
    # Through a Python file, a full disk is an ordinary OSError.
    with replacing(path) as scratch, scratch.open("w+b") as raw, h5py.File(raw, "w") as file:
        file.attrs[_MARK] = FORMAT_VERSION
        file["about"] = np.frombuffer(json.dumps(about).encode(), np.uint8)
        for group in _GROUPS:
            for column, values in vars(getattr(trace, group)).items():
                _save_column(file, f"{group}/{column}", values)


def _save_column(file: h5py.File, name: str, values: Array) -> None:
    if len(values) <= _CHUNK:
        file.create_dataset(name, data=values)
    elif values[0] == values[-1] and (values == values[0]).all():
        file.create_dataset(name, values.shape, values.dtype, fillvalue=values[0])
    else:
        # HDF5's usual filters, applied here because ISA-L is many times as fast as HDF5's own.
        column = file.create_dataset(
            name, values.shape, values.dtype, chunks=(_CHUNK,), shuffle=True, compression="gzip"
        )
        for first in range(0, len(values), _CHUNK):
            rows = np.ascontiguousarray(values[first : first + _CHUNK])
            shuffled = np.zeros((values.itemsize, _CHUNK), np.uint8)
            shuffled[:, : len(rows)] = rows.view(np.uint8).reshape(len(rows), -1).T
            column.id.write_direct_chunk((first,), isal_zlib.compress(shuffled.data, 1))


def load(path: Path) -> Trace:
    """A column that the release which wrote the file did not have is unknown, and such a group is empty."""
    try:
        with h5py.File(path, "r", locking=False) as file:
            about = json.loads(file["about"][:].tobytes())
            # A user may have given the file any name.
            upgrade(about, int(file.attrs[_MARK]), path, kind="trace.h5")
            about["warnings"] = notices.from_json(about.get("warnings", []))
            trace = Trace(**_known(Trace, about))
            trace.devices = {int(number): Device(**_known(Device, own)) for number, own in about["devices"].items()}
            for group, kind in _GROUPS.items():
                columns = {name: values[:] for name, values in _known(kind, file.get(group, {})).items()}
                lacking = {entry.name for entry in fields(kind)} - columns.keys()
                if kind is Stacks and group not in file:
                    continue
                if lacking & _ESSENTIAL:
                    trace.warnings.append(notices.notice("stored_trace_lacks_events", group=group))
                    continue
                setattr(trace, group, kind.of(**columns))
                for name in sorted(lacking & _TYING):
                    trace.warnings.append(notices.notice("stored_trace_lacks_column", group=group, column=name))
            if not all("correlation" in file.get(group, ()) for group in ("work", "calls")) and len(trace.work):
                trace.calls = Calls()  # or the causes of idle time would read 0
            return trace
    except (OSError, KeyError, TypeError, ValueError) as error:
        raise ProfsweepError(f"{path} is damaged ({error}). Analyse the original trace again.") from error


def _known(kind: type, given: Mapping[str, Any]) -> dict[str, Any]:
    return {entry.name: given[entry.name] for entry in fields(kind) if entry.name in given}


def files_in(run: Path) -> list[Path]:
    """In order of rank."""
    return sorted(run.glob("trace*.h5"), key=lambda path: (len(path.name), path.name))


def is_store(path: Path) -> bool:
    try:
        with h5py.File(path, "r", locking=False) as file:
            return _MARK in file.attrs
    except OSError:
        return False
