"""Credentials in a capture's own files: looks for them in its nsys reports, and takes them out of its source lines."""

import json
import os
import re
from collections.abc import Collection
from pathlib import Path

from profsweep.analysis.result import Analysis
from profsweep.capture import nsys_report
from profsweep.capture.credentials import searchable
from profsweep.postprocess.raw_reports import NSYS_SUFFIXES, nsys_texts
from profsweep.postprocess.redacted_files import redact_file
from profsweep.postprocess.supplements import Context
from profsweep.results.notices import notice
from profsweep.results.redaction.learning import redactor_for


def add(analysis: Analysis, files: list[Path], context: Context) -> None:
    """Sets `leaked_secrets` in the system facts."""
    if not context.capture:
        return
    if context.capture == context.tools.scratch:  # a run that was only brought here is not ours to change
        _redact_source_lines(context.capture)
    try:
        account = json.loads((context.capture / "capture.json").read_bytes())
    except (OSError, ValueError):
        return
    # Reports are searched once. Later they may be gone, and so may the credentials from this shell.
    if "system" in context.earlier:
        leaked = context.earlier["system"].get("leaked_secrets", [])
    else:
        names = account.get("hidden_variables", [])
        leaked = find_leaks(context.capture, names, context.tools.nsys, context.tools.scratch)
    if leaked:
        analysis.system["leaked_secrets"] = leaked
    if unreported := set(leaked) - set(account.get("leaked_secrets", ())):
        analysis.warnings.append(notice("leak_in_nsys_report", names=sorted(unreported)))


def _redact_source_lines(run: Path) -> None:
    """The probe's records quote the program, and the probe cannot tell which of its lines hold a credential."""
    redactor = redactor_for(run)
    redacted = [path for path in run.glob("probe/*.json") if redact_file(path, path, redactor)]
    if redacted:
        # Such a line may hand its credential to a subprocess, whose arguments and environment nsys records.
        for report in _nsys_reports(run):
            nsys_report.blot_out(report, {value: value for value in redactor.values}, lambda variables: {})


def _nsys_reports(run: Path) -> list[Path]:
    return [path for path in sorted(run.glob("raw/*")) if path.suffix in NSYS_SUFFIXES]


def find_leaks(folder: Path, names: Collection[str], nsys: str, scratch: Path | None = None) -> list[str]:
    """Those of the variables `names` that a report gives away. Their values are stored nowhere of ours."""
    if not names:
        return []
    values = searchable({name: os.environ.get(name, "") for name in names})
    # One that was set in the job's own set-up is not known here, but shows as an assignment that was not blotted out.
    assigned = re.compile(rb"(?<!\w)(%b)=[^\0\s*]{8,}(?![^\0\s])" % b"|".join(re.escape(n.encode()) for n in names))
    leaked: set[str] = set()
    for report in _nsys_reports(folder):
        for text in nsys_texts(report, nsys, scratch):
            leaked.update(name for name, value in values.items() if value in text)
            leaked.update(name.decode() for name in assigned.findall(text))
    return sorted(leaked)
