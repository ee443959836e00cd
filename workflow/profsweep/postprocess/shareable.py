"""Which files of a results folder may be passed on, and in what form."""

import json
import shutil
import zlib
from contextlib import suppress
from pathlib import Path

from profsweep.postprocess.raw_reports import NSYS_SUFFIXES, may_hold_credential
from profsweep.postprocess.redacted_files import UnreadableError, redact_file
from profsweep.results import analysed
from profsweep.results.files import write_text
from profsweep.results.layout import Results, latest, stored
from profsweep.results.record import RunRecord, StudyRecord
from profsweep.results.redaction.learning import redactor_for
from profsweep.wording import listed

_OF_THE_STUDY = (
    *("report.html", "summary.csv", "points.csv", "study.json"),
    *("selftest.csv", "tuning*.*", "tuned.*", "verdict.json", "scaling.*"),
)


class Shareable:
    def __init__(self, results: Results, copies: Path) -> None:
        """Redacted copies go into the folder `copies`. The results stay as they are."""
        self._results, self._copies, self._redactor = results, copies, redactor_for(results.folder)
        self.files: dict[str, Path] = {}
        """By their names within the results folder, which are redacted too."""
        self.redacted: list[str] = []
        self.withheld: dict[str, list[str]] = {}
        """For each run, what was left out and why."""

    def gather(self, study: StudyRecord, raw: bool) -> None:
        # The runs go first: their logs may name a credential that the report shows without its name.
        for run in study.runs:
            for folder in dict.fromkeys([self._results.run(run), latest(self._results.run(run))]):
                if record := stored(folder):
                    self._add_run(run, folder, record, raw)
        for path in (path for name in _OF_THE_STUDY for path in sorted(self._results.folder.glob(name))):
            self._add(path, study.name)

    def _add_run(self, run: str, folder: Path, record: RunRecord, raw: bool) -> None:
        """Of its folders only raw/ is looked at. Those such as output/ and diverted/ hold what the program wrote."""
        analysis = analysed.last(folder)
        leaked = sorted({*record.leaked_secrets, *analysis.get("system", {}).get("leaked_secrets", [])})
        files = _files(folder, "*")
        reports = _files(folder, "raw/**/*") if raw else []
        if leaked:
            # The job knew these values. This process may not, and then cannot find them.
            doubtful = [path for path in files if path.name == "job.log" or path.suffix == ".h5"]
            self._withhold(run, [*doubtful, *reports], folder, f"which may hold {', '.join(leaked)}")
            files, reports = [path for path in files if path not in doubtful], []
        redacted = [path for path in files if self._add(path, run)]
        self._mend_checksums(folder, redacted)

        if not analysis:
            # A compressed report can only be searched through its export, which is part of the analysis.
            reason = "since the run was not analysed, and so its reports have not been searched for credentials"
            return self._withhold(run, reports, folder, reason)
        # nsys records the command line and the program's output, in parts of its report that no search reaches.
        was_told = any(path.name in ("job.sh", "job.log") for path in redacted)
        unsafe = [
            path
            for path in reports
            if (was_told and path.suffix in NSYS_SUFFIXES) or may_hold_credential(path, self._redactor)
        ]
        self.files |= {self._name(path): path for path in reports if path not in unsafe}
        return self._withhold(run, unsafe, folder, "which may hold a credential and cannot be redacted")

    def _add(self, path: Path, owner: str) -> bool:
        """Whether it had to be redacted."""
        name = self._name(path)
        try:
            is_redacted = redact_file(path, self._copies / name, self._redactor)
        except UnreadableError:
            self._withhold(owner, [path], path.parent, "which is damaged and cannot be searched for credentials")
            return False
        if is_redacted:
            shutil.copymode(path, self._copies / name)
            self.redacted.append(name)
        self.files[name] = self._copies / name if is_redacted else path
        return is_redacted

    def _mend_checksums(self, folder: Path, redacted: list[Path]) -> None:
        """Otherwise a redacted table would count as damaged where the archive is unpacked."""
        tables, name = [path for path in redacted if path.suffix == ".csv"], self._name(folder / analysed.FILE)
        if not tables or name not in self.files:
            return
        with suppress(ValueError):
            about = json.loads(self.files[name].read_bytes())
            for table in tables:
                if about.get("tables", {}).get(table.stem) == zlib.crc32(table.read_bytes()):
                    about["tables"][table.stem] = zlib.crc32(self.files[self._name(table)].read_bytes())
            self.files[name] = self._copies / name
            write_text(self.files[name], json.dumps(about, indent=1) + "\n")

    def _withhold(self, owner: str, paths: list[Path], folder: Path, reason: str) -> None:
        if paths:
            self.withheld.setdefault(owner, []).append(
                f"{listed(path.relative_to(folder) for path in paths)}, {reason}"
            )

    def _name(self, path: Path) -> str:
        return "/".join(map(self._redactor.text, path.relative_to(self._results.folder).parts))


def _files(folder: Path, pattern: str) -> list[Path]:
    found = sorted(folder.glob(pattern))
    return [path for path in found if path.is_file() and not path.is_symlink() and not path.name.startswith(".")]
