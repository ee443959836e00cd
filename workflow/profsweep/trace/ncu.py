"""Nsight Compute's measured launches, from its report or from either of the tables that `ncu --csv` prints."""

import io
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd
from google.protobuf.message import DecodeError

from profsweep.errors import ProfsweepError
from profsweep.trace.source_bytes import all_bytes, check_growth, first_bytes
from profsweep.trace.tables import read_table
from profsweep.trace.wire import Messages

# Each figure's metrics, the best first, and last what the details page calls it.
_PEAK = "pct_of_peak_sustained"
_METRICS = {
    "ns": ["gpu__time_duration.sum", "Duration"],
    "sm_pct": [f"sm__throughput.avg.{_PEAK}_elapsed", "Compute (SM) Throughput", "Compute (SM) [%]", "SM [%]"],
    "memory_pct": [f"gpu__compute_memory_throughput.avg.{_PEAK}_elapsed", "Memory Throughput", "Memory [%]"],
    "achieved_occupancy_pct": [f"sm__warps_active.avg.{_PEAK}_active", "Achieved Occupancy"],
    "tensor_active_pct": [
        f"sm__pipe_tensor_cycles_active{version}.avg.{_PEAK}_{of}"
        for of in ("elapsed", "active")
        for version in ("", "_v2")
    ],
    "l1_hit_pct": ["l1tex__t_sector_hit_rate.pct", "L1/TEX Hit Rate"],
    "shared_pipe_pct": [f"l1tex__data_pipe_lsu_wavefronts_mem_shared.sum.{_PEAK}_elapsed"],
}
FIGURES = list(_METRICS)[1:]
_GPU = "device__attribute_display_name"
_WANTED = {_GPU, *(metric for metrics in _METRICS.values() for metric in metrics)}
_NS = {"n": 1, "u": 10**3, "m": 10**6, "s": 10**9}
_REPORT, _HEADER = b"NVR\0", rb'"?ID"?[,;\t] ?"?Process ID"?[,;\t]'
_ZSTD = b"\x28\xb5\x2f\xfd"
REPORT_SUFFIXES = (".ncu-rep", ".ncu-repz")
"""The second is the same report, compressed with zstd."""
CAST = re.compile(r"\([\w: ]+\)(?=-?\d)")
"""In a template's arguments, as in `(int)4`. ncu's tables leave it out."""

_KINDS = Messages(
    Block="1:uint32:sources 2:uint32:results 4:Strings:strings 5:uint32:bytes",
    Strings="1:bytes*:texts",
    Result="6:bytes:function 7:bytes:name 13:Metric*:metrics",
    Metric="1:uint32:name 2:Value:value",
    Value="1:bytes:text 2:float:single 3:double:double 4:uint32:short 5:uint64:long",
)


def is_ncus(path: Path) -> bool:
    head = first_bytes(path, 1 << 16)
    # Its table may follow the program's output. A log that holds one is not taken for it.
    is_table = re.search(b"^" + _HEADER, head, re.MULTILINE if ".csv" in path.suffixes else 0)
    return bool(is_table) or is_report(path)


def is_report(path: Path) -> bool:
    return path.suffix in REPORT_SUFFIXES or first_bytes(path, 4) == _REPORT


def read_launches(path: Path) -> pd.DataFrame:
    """A row for each, with `name`, `gpu`, `ns` and FIGURES. What was not measured is NaN."""
    if not path.stat().st_size:
        raise ProfsweepError(f"{path} is empty.")
    metrics = _from_report(path) if is_report(path) else _from_table(path)
    if metrics.empty:
        raise ProfsweepError(f"{path} is empty: Nsight Compute measured no kernel.")
    launches = metrics.reindex(columns=["name", _GPU]).set_axis(["name", "gpu"], axis=1).astype(object).fillna("")
    for figure, names in _METRICS.items():
        launches[figure] = metrics.reindex(columns=names).astype(float).bfill(axis=1).iloc[:, 0]
    if launches["ns"].isna().any():
        raise ProfsweepError(
            f"{path} is cut short, or was measured without the section SpeedOfLight: a launch has no duration."
        )
    return launches.reset_index(drop=True)


def _from_report(path: Path) -> pd.DataFrame:
    try:
        return pd.DataFrame(list(_results(path)))
    except (DecodeError, EOFError, IndexError) as error:
        raise ProfsweepError(
            f"{path} is cut short or damaged: it is no whole report of Nsight Compute. Copy it again. If ncu opens "
            "it, give the table of `ncu --import FILE --page raw --csv --print-units base`."
        ) from error


def _results(path: Path) -> Iterator[dict[str, Any]]:
    """The file is a header and then blocks, of source files and results. Any adds to one table of names."""
    size = len(content := _without_zstd(path) if first_bytes(path, 4) == _ZSTD else all_bytes(path))
    with io.BytesIO(content) as file:

        def take(count: int) -> bytes:
            if file.tell() + count > size:
                raise EOFError
            return file.read(count)

        def message() -> bytes:
            return take(int.from_bytes(take(4), "little"))

        if take(4) != _REPORT:
            raise EOFError
        message()
        names: list[str] = []
        results = []
        while file.tell() < size:
            block = _KINDS.Block.FromString(message())
            names += [text.decode(errors="replace") for text in block.strings.texts]
            end = file.tell() + block.bytes
            for _ in range(block.sources):
                message()
            results += [_KINDS.Result.FromString(message()) for _ in range(block.results)]
            take(max(end - file.tell(), 0))
    for result in results:
        values = {names[one.name]: _value(one.value) for one in result.metrics if names[one.name] in _WANTED}
        yield values | {"name": CAST.sub("", (result.name or result.function).decode(errors="replace"))}


def _without_zstd(path: Path) -> bytes:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    content, packed_bytes = bytearray(), path.stat().st_size
    try:
        with zstd.open(path) as file:
            while chunk := file.read(1 << 20):
                content += chunk
                check_growth(path, packed_bytes, len(content))
    except zstd.ZstdError as error:
        raise EOFError from error
    return bytes(content)


def _value(value: Any) -> object:
    given = next((given for _, given in value.ListFields()), None)
    return given.decode(errors="replace") if isinstance(given, bytes) else given


def _from_table(path: Path) -> pd.DataFrame:
    table = read_table(path, _HEADER, dtype=str, on_bad_lines="skip")
    if "Kernel Name" not in table:
        raise ProfsweepError(f"{path} is cut short: it has no column `Kernel Name`. Copy it again.")
    # The program's own output may stand between the rows.
    table = table[table["ID"].str.fullmatch(r"\d*") & ((table["ID"] == "") | (table["Kernel Name"] != ""))]
    if "Metric Value" in table:
        cells = table.rename(columns={"Metric Name": "metric", "Metric Unit": "unit", "Metric Value": "value"})
    else:
        units = table[table["ID"] == ""].iloc[:1].melt().set_index("variable")["value"]
        wanted = [name for name in table if name in _WANTED]
        cells = table[table["ID"] != ""].melt("ID", wanted, "metric")
        cells["unit"] = cells["metric"].map(units).fillna("")
    # The details page calls both a share and a rate "Memory Throughput".
    cells = cells[cells["metric"].isin(_WANTED) & ~cells["unit"].str.contains("/")]
    values: dict[str, dict[str, object]] = {
        launch: {"name": CAST.sub("", name)} for launch, name in zip(table["ID"], table["Kernel Name"], strict=True)
    }
    for launch, metric, unit, text in cells[["ID", "metric", "unit", "value"]].to_numpy():
        values[launch][metric] = text if metric == _GPU else _number(path, metric, text, unit)
    return pd.DataFrame([row for launch, row in values.items() if launch])


def _number(path: Path, metric: str, text: str, unit: str) -> float | None:
    if text.lower() in ("", "n/a", "nan", "-nan"):
        return None
    is_time = metric in _METRICS["ns"]
    if not re.fullmatch(r"(\d{1,3}(,\d{3})+|\d+)(\.\d+)?", text) or (is_time and unit[:1] not in _NS):
        raise ProfsweepError(
            f"{path} gives {metric} as `{text} {unit}`, which cannot be read for sure. Give the .ncu-rep, or export it "
            "again with LC_ALL=C."
        )
    return float(text.replace(",", "")) * (_NS[unit[0]] if is_time else 1)
