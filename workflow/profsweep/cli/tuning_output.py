"""A tuning for the terminal: the answer, its edits, what was tried, and what to do next."""

import shlex

import pandas as pd
from rich import box
from rich.table import Table

from profsweep.api.tune import Tuned
from profsweep.report.console import console, plain, say
from profsweep.tune.search import NO_TIME_TO_PROVE, OUT_OF_BUDGET

_STYLES = {"kept": "green", "confirmed": "bold green", "advice": "cyan", "changed_training": "yellow", "failed": "red"}


def print_tuning(tuned: Tuned) -> None:
    say(f"\n{tuned.answer}", "bold")
    for line in tuned.edit_lines:
        say(f"  {line}")
    if not tuned.failed:
        _print_trials(tuned.trials)
    for caution in tuned.cautions:
        say(f"Note: {caution}", "yellow")
    say(f"\nReport: {tuned.report}")
    if tuned.confirmed:
        say(f"As a study: {tuned.config}")
    if tuned.patch:
        say(f"To keep it: {shlex.join(['git', '-C', str(tuned.patch_folder), 'apply', str(tuned.patch)])}")


def _print_trials(trials: pd.DataFrame) -> None:
    """What the budget left untried has a note of its own, and the answer says so of a proof that never ran."""
    never_ran = (trials["verdict"] == "not_applicable") & trials["run"].isna()
    tried, untried = trials[~never_ran], trials[never_ran & ~trials["reason"].isin([OUT_OF_BUDGET, NO_TIME_TO_PROVE])]
    if len(tried):
        table = Table("remedies", "verdict", "reason", box=box.SIMPLE_HEAD)
        for remedies, verdict, reason in tried[["remedies", "verdict", "reason"]].to_numpy():
            table.add_row(plain(remedies), plain(verdict.replace("_", " "), _STYLES.get(verdict, "")), plain(reason))
        console().print(table)
    if len(untried):
        say(f"These do not apply: {', '.join(untried['remedies'])}. The report says why.")
