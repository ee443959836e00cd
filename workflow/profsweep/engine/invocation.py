"""The controller's part in a `snakemake` command that a user has typed."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from profsweep.engine import controller, progress
from profsweep.engine.work import FAILED, VARIABLE, Work
from profsweep.errors import ProfsweepError
from profsweep.study import plan
from profsweep.study.settings import config


class Invocation:
    def __init__(self, given: Any) -> None:
        """`given` is Snakemake's record of --configfile and --config. Nothing is written."""
        words = [word.partition("=") for word in given.config_args or []]
        own = {key: [value for name, _, value in words if name == key] for key in ("rerun", "label", "out")}
        overrides = config.parse_assignments("".join(word) for word in words if word[0] not in own)
        study = config.load(*_study(given.configfiles), overrides)
        self.plan = plan.make(study, Path(own["out"][-1] if own["out"] else "results"), "".join(own["label"][-1:]))
        self._rerun = own["rerun"]
        self._held, self._following = ExitStack(), ExitStack()
        self.folder = controller.new_folder(self.plan)
        for warning in self.plan.warnings:
            progress.say(f"Warning: {warning}")

    def draft(self, on_slurm: bool, everything: bool) -> Work:
        return controller.draft(self.plan, on_slurm, ["*"] if everything else self._rerun, folder=self.folder)

    def describe(self, work: Work, brief: bool) -> str:
        return controller.describe(self.plan, work, brief)

    def start(self, executor: str, everything: bool) -> Work:
        if executor not in ("local", "slurm"):
            raise ProfsweepError(f"The executor `{executor}` is not supported. Use --profile slurm or local.")
        self._held.enter_context(controller.holding(self.plan, executor == "slurm", progress.say))
        work = self.draft(executor == "slurm", everything)
        controller.freeze(self.plan, work)
        self._following.enter_context(progress.following(self.plan, work, progress.say))
        # A study's own `onstart` takes the place of ours. We then start after the checkpoint, and clear its file.
        (work.folder / "planned").touch()
        os.environ[VARIABLE] = str(work.folder)
        return work

    def finish(self, work: Work | None) -> bool:
        """Lets go of the study, and says whether a run has failed. `work` is what should have been done by now."""
        with self._held:
            self._following.close()
            if (self.folder / "collected").exists():
                failed = (self.folder / FAILED).exists()
                controller.reconcile(self.plan, progress.say)
                return failed
            from profsweep.report.terminal import print_study

            print_study(collected := controller.conclude(self.plan, progress.say, work))
            return collected.failed


def _study(configfiles: list[Path]) -> tuple[Path, Path]:
    if len(configfiles) > 1:
        raise ProfsweepError("Give one --configfile. Put what several studies share in a site recipe.")
    if configfiles:
        return configfiles[0].parent, configfiles[0]
    in_fresh_clone = Path("workflow/Snakefile").exists() and not Path(config.FILE).exists()
    folder = Path("examples/quickstart") if in_fresh_clone and Path("examples/quickstart").is_dir() else Path()
    return folder, config.locate(folder)
