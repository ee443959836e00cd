"""From format 1, which releases 0.1.0 and 0.2.0 wrote, to format 2.

A warning was a sentence, and is now a notice. A capture had two keys, and now has a fingerprint. That can only be made
once a study asks for the run, which v2_captures.py does.
"""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from profsweep.results.notices import Notice, notice, to_json

_LAUNCHER = r"torchrun|\S*python\S*\s+-m\s+torch\.distributed\.(?:run|launch)|accelerate\s+launch|deepspeed|mpirun"
_PROGRAM = '--option=}" -- \\\n'
_PLACED = re.compile(r"bind-to|binding_policy|map-by|rankfile|cpus-per-(proc|rank)")


def _run(record: dict[str, Any], path: Path) -> None:
    keys = {name: record.pop(name, "") for name in ("capture_key", "settings_key")}
    is_capture = bool(keys["capture_key"])
    record["fingerprint"] = {"inherited": keys} if is_capture else None
    faults = _launch_faults(_text(path.with_name("job.sh"))) if is_capture else []
    record["warnings"] = to_json([*map(_sentence, record.get("warnings", [])), *faults])
    if is_capture and record.get("analysis") is None and record.get("analysis_key"):
        # 0.1.0 noted the options of the analysis only beside its figures.
        with suppress(ValueError, LookupError):
            options = json.loads(_text(path.with_name("analysis.json")))["options"]
            record["analysis"] = {name: value for name, value in options.items() if value is not None}


def _launch_faults(script: str) -> list[Notice]:
    """Ways of starting the ranks that distort a run. 0.1.0 chose both by itself, and only job.sh shows them."""
    program, faults = script.partition(_PROGRAM)[2], []
    if re.search(r"\bmpirun\s+(-\S+\s+)*?--?np?[\s=]+[12]\s", program) and not _PLACED.search(script):
        faults.append(notice("ranks_confined_to_one_core"))
    has_tasks = re.search(r"^start=\(srun .*--ntasks-per-node=(?!1\b)", script, re.MULTILINE)
    if has_tasks and re.search(rf"(^|[;&|\n]|-c ')\s*(\w+=\S*\s+)*(\S*/)?({_LAUNCHER})\s", program):
        faults.append(notice("launcher_ran_in_every_task"))
    return faults


def _analysis(record: dict[str, Any], path: Path) -> None:
    record["warnings"] = to_json(map(_analysis_notice, record.get("warnings", [])))
    if "tables" not in record:  # 0.1.0 kept no checksums
        record["tables"] = dict.fromkeys(["steps", *sorted(table.stem for table in path.parent.glob("*.csv"))])


def _analysis_notice(text: str) -> Notice:
    """This one is looked for by its id when the run is analysed again."""
    is_kept = text.startswith("the tables are those of an earlier analysis")
    return Notice(text, "tables_of_earlier_analysis", {}) if is_kept else _sentence(text)


def _sentence(text: str) -> Notice:
    return notice("plain_text", text=text)


def _window(record: dict[str, Any], path: Path) -> None:
    doubt = record.get("doubt")
    record["doubt"] = to_json([_sentence(doubt)])[0] if doubt else None


def _tuning(record: dict[str, Any], path: Path) -> None:
    record["cautions"] = to_json([*map(_sentence, record.get("cautions", [])), notice("tuned_by_steps_alone")])


def _sentences_in(*keys: str) -> Callable[[dict[str, Any], Path], None]:
    """The step for a record whose only change is that these lists hold notices."""

    def step(record: dict[str, Any], _path: Path) -> None:
        for key in keys:
            record[key] = to_json(map(_sentence, record.get(key, [])))

    return step


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="replace")
    except OSError:
        return ""


STEPS: dict[str, Callable[[dict[str, Any], Path], None]] = {
    "run.json": _run,
    "*analysis.json": _analysis,
    "capture.json": _sentences_in("warnings"),
    "rank*.json": _sentences_in("warnings"),
    "window.json": _window,
    "traces.json": _sentences_in("left_out"),
    "tuning.json": _tuning,
    "trace.h5": _sentences_in("warnings"),
}
