"""The report.html of a watched job. Its panels are in templates/report/watch/."""

from pathlib import Path
from typing import Any

from profsweep.analysis.watched.account import Account
from profsweep.report.page import render
from profsweep.report.watched_words import CATEGORIES, beside_prediction
from profsweep.results.notices import Notice
from profsweep.results.redaction.redactor import Redactor
from profsweep.wording import duration

# The page's scripts are those of a study, which here has no runs.
_NO_ROWS: dict[str, list[Any]] = {"columns": [], "data": []}


def write_watched_page(path: Path, name: str, account: Account, warnings: list[Notice], redactor: Redactor) -> None:
    tables = {
        table: own.astype(object).where(own.notna(), None).to_dict("records") for table, own in account.tables.items()
    }
    for row in tables["hours"]:
        row |= {"label": CATEGORIES[row["category"]], "text": duration(row["seconds"] or 0)}
    for row in tables["events"]:
        row["after"] = duration(row["elapsed_s"])
    for row in tables["starts"]:
        row |= {"took": duration(row["seconds"]), "lost": row["lost_s"] and duration(row["lost_s"])}
    compared = account.beside_prediction
    watched = {
        "answer": account.standing.sentences,
        "warnings": warnings,
        "seconds": account.story.seconds,
        "prediction": None if compared is None else beside_prediction(compared),
        "predictedIn": account.prediction and account.prediction.results,
        **tables,
    }
    said: dict[str, Any] = redactor.data(watched)
    data = {"name": redactor.text(name), "summary": _NO_ROWS, "points": _NO_ROWS, "watched": said}
    hours = ", ".join(f"{row['label']} {row['pct']:.1f}%" for row in said["hours"] if row["seconds"])
    events = [f"After {row['after']}: {row['text']}" for row in said["events"]]
    render(path, data, [*said["answer"], *said["warnings"], f"Where the time went: {hours}.", *events], ("watch",), {})
