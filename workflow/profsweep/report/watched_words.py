"""What the terminal and the page of a watched job say alike."""

import pandas as pd

from profsweep.wording import duration, megabytes, milliseconds

CATEGORIES = {
    "startup": "Start-up",
    "steps": "Steps, less their data wait",
    "data_wait": "Waiting for data",
    "validation": "Validation",
    "checkpoint": "Checkpoints",
    "compilation": "Compiling",
    "other": "Other",
}


def beside_prediction(table: pd.DataFrame) -> list[list[str]]:
    """The headings, and then a row for each figure."""
    rows = [["", "Predicted", "This job", "Difference"]]
    for row in table.to_dict("records"):
        low, high, predicted, happened = (
            _figure(row[name], row["unit"]) for name in ("low", "high", "predicted", "happened")
        )
        difference = f"{row['happened'] / row['predicted'] - 1:+.0%}" if happened and row["predicted"] else ""
        rows.append([row["figure"], f"{predicted} ({low} to {high})" if low else predicted, happened, difference])
    return rows


def _figure(value: float, unit: str) -> str:
    if pd.isna(value):
        return ""
    if unit == "MB":
        return megabytes(value)
    return duration(value) if value >= 1 else milliseconds(1000 * value)
