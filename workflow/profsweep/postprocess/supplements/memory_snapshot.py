"""PyTorch's snapshots of GPU memory, which say what lines hold it at its peak."""

import pickle
from pathlib import Path
from typing import Any, NoReturn

import msgspec

from profsweep.analysis.result import Analysis
from profsweep.analysis.supplements import allocations
from profsweep.errors import ProfsweepError
from profsweep.postprocess.supplements import Context
from profsweep.results.notices import notice


def claims(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(256)
    return head.startswith(pickle.PROTO) and (b"segments" in head or b"device_traces" in head)


def add(analysis: Analysis, files: list[Path], context: Context) -> None:
    fullest = None
    for file in files:
        try:
            peak = allocations.at_peak(_read(file))
        except ProfsweepError as error:
            if "steps" not in analysis.tables:
                raise
            analysis.warnings.append(notice("snapshot_left_out", error=error))
        else:
            fullest = max(fullest or peak, peak, key=lambda peak: peak.bytes)
    if fullest:
        allocations.add(analysis, fullest)


class _PlainData(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it would run {module}.{name}, and a snapshot holds only plain data")


def _read(path: Path) -> allocations.Snapshot:
    try:
        with path.open("rb") as file:
            content: Any = _PlainData(file).load()
        return msgspec.convert(content, allocations.Snapshot)
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise ProfsweepError(
            f"{path} is damaged or not a PyTorch memory snapshot: {str(error) or repr(error)}."
        ) from error
