"""The outcomes of a search so far. It resumes by going through them again."""

import shutil
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec

from profsweep import digests
from profsweep.results import fingerprint
from profsweep.results.files import replacing
from profsweep.results.layout import Results
from profsweep.trials.runs import Runs
from profsweep.tune.settings import Outcome

# An outcome that ran out of time is tried again if there is this much more.
_MORE_TIME = 1.2


class NotStoredError(Exception):
    pass


@dataclass
class _Entry:
    outcome: Outcome
    limit_s: float
    runs: list[str]


class Journal:
    def __init__(self, runs: Runs, on_slurm: bool, stored_only: bool) -> None:
        """It is empty if the settings or the program have changed since it was written."""
        plan, self._runs, self._stored_only = runs.whole_plan, runs, stored_only
        self._folder, self._so_far = Results(plan.results).state / "search", ""
        self._tracks_edits = plan.runs[0].settings.get("track_edits", True)
        asked = [asdict(fingerprint.of(spec.request)) for spec in plan.runs]
        self._asked = digests.of(asked, on_slurm)

    def outcome(self, what: object, limit_s: float, make: Callable[[], Outcome]) -> Outcome:
        """The first is that of the unchanged program. Each later one holds only after the same ones."""
        is_first, self._so_far = not self._so_far, digests.of(self._so_far or self._asked, what)
        file = self._folder / f"{self._so_far}.json"
        entry = msgspec.json.decode(file.read_bytes(), type=_Entry) if file.exists() else None
        has_more_time = entry and entry.outcome.ran_out_of_time and limit_s > _MORE_TIME * entry.limit_s
        if entry and not has_more_time and (not is_first or self._is_current(entry.outcome)):
            self._runs.names += entry.runs
            return entry.outcome
        if self._stored_only:
            raise NotStoredError
        if is_first:
            shutil.rmtree(self._folder, ignore_errors=True)
        earlier = len(self._runs.names)
        outcome = make()
        _write(file, _Entry(outcome, limit_s, self._runs.names[earlier:]))
        return outcome

    def note_files(self, files: Iterable[Path]) -> None:
        """Those of the program, as they are now."""
        _write(self._folder / "files", {str(path): fingerprint.digest_of(path) for path in files})

    def _is_current(self, first: Outcome) -> bool:
        """A program that has failed is tried again, since its cause may lie anywhere."""
        if first.error or not (self._folder / "files").exists():
            return False
        files = msgspec.json.decode((self._folder / "files").read_bytes(), type=dict[str, str])
        return not self._tracks_edits or all(fingerprint.digest_of(Path(path)) == files[path] for path in files)


def _write(path: Path, content: object) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(msgspec.json.encode(content))
