"""A whole search, from the study to the files that it leaves."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from profsweep.engine import controller, edits
from profsweep.postprocess.study_tables import TUNING
from profsweep.results import analysed, notices
from profsweep.results.files import replacing, write_record, write_text
from profsweep.results.layout import Results
from profsweep.results.notices import Notice, notice
from profsweep.results.redaction.learning import redactor_for
from profsweep.results.tables import write_table
from profsweep.study.settings.layers import merge
from profsweep.study.settings.scalars import as_number, as_scalars, as_text
from profsweep.study.settings.sweep import Point
from profsweep.trials.runs import Runs
from profsweep.trials.sitting import Sitting
from profsweep.tune import earlier, outcome
from profsweep.tune.journal import Journal, NotStoredError
from profsweep.tune.live_trials import LiveTrials
from profsweep.tune.moves import Space
from profsweep.tune.patch import diff, writing
from profsweep.tune.search import Search
from profsweep.tune.settings import Setting

CONFIG, PATCH = "tuned.yaml", "tuned.patch"


@dataclass(frozen=True)
class Tuning(Sitting):
    exact: bool
    config: Path | None
    """The study's file."""

    COMMAND, ANSWER = "tune", TUNING

    @property
    def points(self) -> list[Point]:
        """The axes of `compare_within` change the work itself, so they keep their first values."""
        first, *_ = every = self.study.sweep.points
        fixed = [axis.partition(".")[0] for axis in self.study.settings.get("compare_within", [])]
        return [point for point in every if all(point.get(axis) == first.get(axis) for axis in fixed)]

    def recall(self, runs: Runs, on_slurm: bool, say: controller.Say) -> bool:
        if earlier.reopen(runs):
            return True
        try:
            self._search(runs, Journal(runs, on_slurm, stored_only=True), lambda line: None)
        except NotStoredError:
            return False
        return True

    def sit(self, runs: Runs, on_slurm: bool, say: controller.Say) -> None:
        for name in (CONFIG, PATCH):
            (self.results / name).unlink(missing_ok=True)
        self._search(runs, Journal(runs, on_slurm, stored_only=False), say)

    def _search(self, runs: Runs, journal: Journal, say: controller.Say) -> None:
        points = [{str(axis): as_text(value) for axis, value in point.items()} for point in self.points]
        tracer = next((name for name in self.study.settings["profilers"] if name not in ("none", "ncu")), "")
        trials = LiveTrials(runs, journal, tracer, self._program(runs), say)
        space = Space(points, self.exact, bool(tracer), self.study.settings.get("apply", ()))
        search = Search(trials, space, 60 * self.budget_minutes, say).carry_out()
        trials.stop()
        self._publish(search, trials.patch(search.setting) if outcome.confirmed(search) else writing.Patch())

    def _program(self, runs: Runs) -> writing.Program:
        named = edits.named(runs.whole_plan.runs[0], Results(self.results))
        batch = runs.whole_plan.runs[0].settings.get("batch", {}).get("file")
        scripts = [self.study.folder / name for name in named if name.endswith(edits.SHELL)]
        is_in_config = "command" not in self.study.layers[-1]
        return writing.Program(
            scripts=list(dict.fromkeys([Path(batch), *scripts] if batch else scripts)),
            command=self.study.settings.get("command", ""),
            config=self.config if is_in_config else None,
        )

    def _publish(self, search: Search, patch: writing.Patch) -> None:
        folder, redactor = self.results, redactor_for(self.results)
        table = outcome.edits_table(search, patch.lines, self.study.folder)
        write_table(folder / "tuning.csv", outcome.trials_table(search), redactor)
        write_table(folder / "tuning_edits.csv", table, redactor)
        for name in (CONFIG, PATCH):
            (folder / name).unlink(missing_ok=True)
        # These two must work, so like job.sh they are redacted only in a bundle.
        if outcome.confirmed(search):
            write_text(folder / CONFIG, self._config(search.setting, folder))
        patched = diff.folder_for(self.study.folder, patch.files)
        if patch.files:
            with replacing(folder / PATCH) as scratch:
                scratch.write_bytes(diff.unified(patch.files, patched))
        said = {"answer": outcome.answer(search), "edits": outcome.edit_lines(table)}
        about: dict[str, Any] = {"failed": bool(search.first.error), "minutes": round(search.spent_s / 60, 2)}
        about["patched"] = os.path.relpath(patched, self.study.folder)
        cautions = [*self._on_patch(patch), *outcome.cautions(search), *self._on_files(search.first.run)]
        write_record(folder / TUNING, redactor.data(said | {"cautions": notices.to_json(cautions)} | about))

    def _on_patch(self, patch: writing.Patch) -> list[Notice]:
        is_typed = any(line.file is None for line in patch.lines)
        return [notice("command_changes", command=patch.command)] if is_typed else []

    def _on_files(self, run: str) -> list[Notice]:
        files = analysed.last(Results(self.results).run(run)).get("metrics", {}).get("diverted_files")
        return [notice("files_diverted", files=files, run=run)] if files else []

    def _config(self, setting: Setting, folder: Path) -> str:
        own = merge([*self.study.layers[-2:], as_scalars({"apply": setting.remedies}, "tune")])
        kept = {
            key: value for key, value in own.items() if key not in ("sweep", "include", "exclude", "compare_within")
        }
        sweep = {axis: [value] for axis, value in self.points[setting.point].items()}
        config = {**_plain(kept), "folder": os.path.relpath(self.study.folder, folder), "sweep": _plain(sweep)}
        text = yaml.safe_dump({key: value for key, value in config.items() if value != {}}, sort_keys=False, width=120)
        return f"# The winner of `profsweep tune`, as a study: profsweep run -c {CONFIG} --label tuned\n{text}"


def _plain(value: Any) -> Any:
    """Data that is written as it was typed."""
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    number = as_number(text := str(value))
    typed = number if number is not None and str(number) == text else {"true": True, "false": False}.get(text, text)
    return None if value.null else typed
