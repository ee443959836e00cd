"""What the page holds of one run, within a budget of bytes."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from profsweep.analysis.gpu.kernel_names import short_name
from profsweep.analysis.study.model import Run
from profsweep.analysis.tables import timeline
from profsweep.report.packing import packed
from profsweep.results import columns
from profsweep.results.redaction.redactor import Redactor
from profsweep.results.rows import Rows, read_rows
from profsweep.results.tables import redact_rows
from profsweep.wording import shortened

# Tables come sorted by time, so their first rows are the ones that matter. These are the most that a page holds.
MOST_ROWS = 2000
# These repeat their kernels for each step or operator, so they need more rows, and those pack well.
_TIMES_AS_MANY = {"step_kernels": 5, "enclosed_kernels": 3}
# Tables that are charted in time order make sense only whole, so they are cut last.
CHARTED = ("timeline", "steps", "memory", "samples", "ranks", "devices", "ipu_tile_map", "ipu_liveness", "ipu_samples")
MOST_CHARTED_ROWS = 25_000
# The columns that a table is in order of, where a cut takes away steps and not just small rows.
_ORDER = {"steps": ["step"], "step_kernels": ["step"], "device_steps": ["rank", "device", "step"]}
# Templated kernel names run to thousands of characters.
MOST_CHARACTERS = 400
LOG_BYTES = 6000
# The paths are this machine's, and the fingerprint repeats the job script, which may have to stay out.
_PRIVATE = ("sources", "fingerprint", "files")


def run_block(run: Run, results: Path, budget: int, redactor: Redactor) -> str:
    record = {key: value for key, value in asdict(run.record).items() if key not in _PRIVATE}
    # The job met a credential whose value may not be known here, so its log and script cannot be vouched for.
    shareable = not run.record.leaked_secrets
    data: dict[str, Any] = {
        "record": record,
        "folder": run.folder.relative_to(results).as_posix(),
        "hasRaw": any(run.folder.glob("raw/*")),
        "warnings": run.warnings,
        "system": run.system,
        "findings": run.findings,
        "script": _text(run.folder / "job.sh") if shareable else "",
        "log": _text(run.folder / "job.log", LOG_BYTES) if shareable and not run.good else "",
    }
    data = redactor.data(data)
    # A row takes some tens of bytes when packed, and a run has about five long tables.
    rows, charted = min(MOST_ROWS, max(budget // 300, 20)), MOST_CHARTED_ROWS

    def most(name: str) -> int:
        if name == "timeline":  # A small budget holds the first rank's only.
            return min(charted, max(timeline.MAX_ROWS, budget // 40))
        return charted if name in CHARTED else rows * _TIMES_AS_MANY.get(name, 1)

    paths = [path for path in sorted(run.folder.glob("*.csv")) if run.metrics and path.stem != "findings"]
    tables = {path.stem: _read(path, most(path.stem) + 1, redactor) for path in paths}
    while True:
        data["tables"] = {name: _cut(name, table, most(name)) for name, table in tables.items()}
        block = packed(data)
        if len(block) <= budget or charted <= 20:
            return block
        shrink = min(0.9 * budget / len(block), 0.8)
        longest = max((len(tables[name].cells) for name in CHARTED if name in tables), default=0)
        rows = max(int(rows * shrink), 20)
        charted = max(int(min(charted, longest) * shrink), 20) if rows <= 100 else charted


def _read(path: Path, most: int, redactor: Redactor) -> Rows:
    """A table may be older than what is now known of the study's credentials."""
    table = read_rows(path, most)
    cells = redact_rows(path.stem, table.columns, table.cells, redactor)
    return _with_short_names(path.stem, table._replace(cells=cells))


def _with_short_names(name: str, table: Rows) -> Rows:
    """DLProf's is the one table of kernels that has none."""
    if name != "dlprof_kernels" or "kernel" not in table.columns:
        return table
    whole = table.columns.index("kernel")
    return Rows(["short_name", *table.columns], [[short_name(row[whole]), *row] for row in table.cells], table.total)


def _cut(name: str, table: Rows, most: int) -> dict[str, Any]:
    rows, missing = table.cells, {}
    if len(rows) > most and name == "timeline":
        if table.total > len(rows):
            rows = [row for row in rows if row[0] != rows[-1][0]] or rows
        duration = table.columns.index("duration_ms")
        rows = sorted(rows, key=lambda row: -float(row[duration]))
    elif len(rows) > most and name in _ORDER:
        places = {key: table.columns.index(key) for key in _ORDER[name]}
        missing = {key: rows[most][place] for key, place in places.items()}
        # A part of a step would pass for all of it.
        while most and all(rows[most - 1][place] == missing[key] for key, place in places.items()):
            most -= 1
    rows = [
        row if len("".join(row)) <= MOST_CHARACTERS else [shortened(cell, MOST_CHARACTERS) for cell in row]
        for row in rows[:most]
    ]
    text = [column for column in table.columns if columns.is_text(name, column) or column == "short_name"]
    own = columns.own_words(name)
    return {"columns": table.columns, "text": text, "own": own, "data": rows, "total": table.total, "missing": missing}


def _text(path: Path, last_bytes: int | None = None) -> str:
    try:
        with path.open("rb") as file:
            if last_bytes is not None and path.stat().st_size > last_bytes:
                file.seek(-last_bytes, 2)
                file.readline()
            return file.read().decode("utf-8", "replace")
    except OSError:
        return ""
