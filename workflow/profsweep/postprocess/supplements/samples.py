"""The samples of GPUs and hosts that were taken beside a capture."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from profsweep.analysis.job import samples
from profsweep.analysis.result import Analysis
from profsweep.postprocess.supplements import Context
from profsweep.trace.readers.probe import read_records, read_window, within

_TEXT = ("host", "uuid", "name")


def add(analysis: Analysis, files: list[Path], context: Context) -> None:
    """A run without samples gets their columns too, empty."""
    gpus, hosts, records = [], {}, {}
    if folder := context.capture:
        records = within(read_records(folder), read_window(folder))
        gpus = [frame for path in sorted(folder.glob("samples/gpu-*.csv")) if len(frame := _read_samples(path))]
        hosts = read_hosts(folder, records)
    metrics, analysis.tables["samples"], warnings = samples.summarise(gpus, hosts, records)
    analysis.metrics |= metrics
    analysis.warnings += warnings


def read_hosts(folder: Path, ranks: Iterable[int]) -> dict[int, pd.DataFrame]:
    return {n: frame for n in ranks if len(frame := _read_samples(folder / f"samples/host-rank{n}.csv"))}


def _read_samples(path: Path) -> pd.DataFrame:
    """A sampler that was killed leaves an empty file, or half a line."""
    try:
        frame = pd.read_csv(path, dtype=str, keep_default_na=False, on_bad_lines="skip")
    except (OSError, ValueError):
        return pd.DataFrame()
    if not path.read_bytes().endswith(b"\n"):
        frame = frame.iloc[:-1]
    numbers = {name: pd.to_numeric(frame[name], errors="coerce") for name in frame.columns if name not in _TEXT}
    return frame.assign(**numbers).dropna(subset=["time_unix"]).sort_values("time_unix")
