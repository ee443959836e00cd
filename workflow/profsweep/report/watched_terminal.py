"""A watched job for the terminal: how it stands, where its hours went, what happened, and what to fix."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import pandas as pd
from rich import box
from rich.table import Column, Table

from profsweep.report.console import console, say
from profsweep.report.watched_words import CATEGORIES, beside_prediction
from profsweep.results.notices import Notice
from profsweep.wording import duration, percent

_MOST_EVENTS, _MOST_FINDINGS = 12, 3


class Results(Protocol):
    @property
    def folder(self) -> Path: ...
    @property
    def answer(self) -> list[str]: ...
    @property
    def warnings(self) -> list[Notice]: ...
    @property
    def hours(self) -> pd.DataFrame: ...
    @property
    def events(self) -> pd.DataFrame: ...
    @property
    def findings(self) -> pd.DataFrame: ...
    @property
    def prediction(self) -> pd.DataFrame | None: ...


def print_standing(answer: Sequence[str], warnings: Sequence[str]) -> None:
    for place, sentence in enumerate(answer):
        say(sentence, "" if place else "bold")
    for warning in warnings:
        say(f"Warning: {warning}", "yellow")


def print_account(results: Results) -> None:
    print_standing(results.answer, results.warnings)
    hours = results.hours[results.hours["seconds"] > 0].to_dict("records")
    rows = [[CATEGORIES[row["category"]], duration(row["seconds"]), f"{percent(row['pct'])}%"] for row in hours]
    _print_table([["Where the time went", "Time", "Share"], *rows])
    if results.prediction is not None:
        _print_table(beside_prediction(results.prediction))
    if len(results.events):
        say("What happened", "bold")
    for event in results.events.tail(_MOST_EVENTS).to_dict("records"):
        say(f"  After {duration(event['elapsed_s'])}: {event['text']}")
    if len(results.events) > _MOST_EVENTS:
        say(f"  These are the last {_MOST_EVENTS}. events.csv has all {len(results.events)}.")
    if len(results.findings):
        say("\nFix first", "bold")
    for found in results.findings.head(_MOST_FINDINGS).to_dict("records"):
        saving = "" if pd.isna(found["saving_pct"]) else f", saves up to {percent(found['saving_pct'])}%"
        parts = [found["evidence"], found["lines"] and f"At {found['lines']}", found["advice"]]
        say("\n    ".join([f"  {found['title']}{saving}", *filter(None, parts)]))
    say(f"\nReport: {results.folder / 'report.html'}\nTables: {results.folder / 'hours.csv'}")


def _print_table(cells: list[list[str]]) -> None:
    (first, *headings), *rows = cells
    table = Table(
        first, *(Column(heading, justify="right") for heading in headings), box=box.SIMPLE_HEAD, pad_edge=False
    )
    for row in rows:
        table.add_row(*row)
    console().print(table)
