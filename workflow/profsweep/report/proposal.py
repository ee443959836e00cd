"""A scaling test as a proposal needs it: a figure in SVG and PDF, and a table in Markdown and LaTeX."""

from pathlib import Path
from typing import Any

import pandas as pd

from profsweep.analysis.study.scaling import ENOUGH_PCT
from profsweep.results.files import replacing, write_text
from profsweep.wording import duration, number

FILES = ("scaling.svg", "scaling.pdf", "scaling.md", "scaling.tex")
_MEASURED, _GUIDE = "#1f5fa8", "#6b6b6b"


def write(folder: Path, scaling: pd.DataFrame, device: str) -> list[Path]:
    """`scaling` is scaling.csv, and `device` is what a rank is called on an axis. Earlier files are removed."""
    for name in FILES:
        (folder / name).unlink(missing_ok=True)
    measured = scaling[scaling["efficiency_pct"].notna()]
    if measured.empty:
        return []
    svg, pdf, markdown, latex = paths = [folder / name for name in FILES]
    figure = _figure(measured, device)
    for path, without_date in ((svg, {"Date": None}), (pdf, {"CreationDate": None})):
        with replacing(path) as scratch:
            _save(figure, scratch, path.suffix[1:], without_date)
    headings, *rows = cells(measured, device)
    write_text(markdown, _markdown(headings, rows, _caption(measured)))
    write_text(latex, _latex(headings, rows, _caption(measured)))
    return paths


def cells(measured: pd.DataFrame, device: str) -> list[list[str]]:
    """The headings, and a row for each size."""
    table = {
        "Nodes": [str(nodes) for nodes in measured["nodes"]],
        device: [str(ranks) for ranks in measured["ranks"]],
        "Step (ms)": [number(ms) for ms in measured["step_ms_mean"]],
        "Samples/s": [number(rate) for rate in measured["samples_per_s"]],
        "Speed-up": [f"{speedup:.2f}" for speedup in measured["speedup"]],
        "Efficiency": [f"{pct:.0f}%" for pct in measured["efficiency_pct"]],
    }
    if measured["total_s"].notna().all():
        table["Whole training"] = [duration(seconds) for seconds in measured["total_s"]]
        table["Node-hours"] = [number(hours) for hours in measured["node_hours"]]
    return [list(table), *map(list, zip(*table.values(), strict=True))]


def _caption(measured: pd.DataFrame) -> str:
    first, kind = measured.iloc[0], measured["kind"].iloc[0]
    batch = {
        "strong": f"Strong scaling, with {first['samples_per_step']:g} samples in a step.",
        "weak": f"Weak scaling, with {first['samples_per_step'] / first['ranks']:g} samples for each rank in a step.",
    }
    sentences = [
        batch.get(kind, "Scaling."),
        "Speed-up and efficiency are against the first row. Every size was measured.",
    ]
    if measured["total_s"].notna().all():
        sentences.append("The whole training is projected from each size's short job.")
        if measured["at_least"].any():
            sentences.append("It may leave out validations or checkpoints that the job did not see.")
    return " ".join(sentences)


def _markdown(headings: list[str], rows: list[list[str]], caption: str) -> str:
    lines = [f"| {' | '.join(line)} |" for line in (headings, ["--:"] * len(headings), *rows)]
    return "\n".join([*lines, "", caption, ""])


def _latex(headings: list[str], rows: list[list[str]], caption: str) -> str:
    """It needs no package. Only our own words and figures are in it, of which only % is special."""
    head, *body = ("    " + " & ".join(line).replace("%", r"\%") + r" \\" for line in (headings, *rows))
    rule = r"    \hline"
    return "\n".join(
        [
            r"\begin{table}[ht]",
            r"  \centering",
            rf"  \caption{{{caption}}}",
            rf"  \begin{{tabular}}{{{'r' * len(headings)}}}",
            *(rule, head, rule, *body, rule),
            r"  \end{tabular}",
            r"\end{table}",
            "",
        ]
    )


def _figure(measured: pd.DataFrame, device: str) -> Any:
    """With linear axes, which some centres ask for. It is as wide as the text of an A4 page."""
    from matplotlib.figure import Figure  # half a second to import

    figure = Figure(figsize=(6.5, 2.9), layout="constrained")
    speed, efficiency = figure.subplots(1, 2)
    ranks, chosen = measured["ranks"], measured[measured["recommended"]]
    speed.plot(ranks, ranks / ranks.iloc[0], "--", color=_GUIDE, linewidth=1, label="Ideal")
    efficiency.axhline(ENOUGH_PCT, linestyle=":", color=_GUIDE, linewidth=1, label=f"{ENOUGH_PCT}%")
    for axes, column, label in ((speed, "speedup", "Speed-up"), (efficiency, "efficiency_pct", "Efficiency (%)")):
        own = axes is speed
        axes.plot(ranks, measured[column], "o-", color=_MEASURED, markersize=4, label="Measured" if own else None)
        ring = {"color": _MEASURED, "markersize": 10, "fillstyle": "none", "label": None if own else "Recommended"}
        axes.plot(chosen["ranks"], chosen[column], "o", **ring)
        # On a linear axis, the labels of the smallest sizes would run into each other.
        axes.set_xticks([count for count in ranks if count >= ranks.max() / 8])
        axes.set(xlabel=device, ylabel=label, xlim=(0, 1.06 * ranks.max()), ylim=(0, None))
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", linewidth=0.4, alpha=0.5)
        axes.legend(edgecolor="none", framealpha=1, loc="upper left" if own else "lower left")
    efficiency.set_ylim(0, max(110, 1.1 * measured["efficiency_pct"].max()))
    kind = measured["kind"].iloc[0]
    figure.suptitle(f"{kind.capitalize()} scaling" if kind else "Scaling", fontsize="medium")
    return figure


def _save(figure: Any, path: Path, kind: str, metadata: dict[str, None]) -> None:
    import matplotlib

    # Publishers refuse the fonts of type 3 that Matplotlib embeds otherwise.
    with matplotlib.rc_context({"pdf.fonttype": 42, "svg.hashsalt": "profsweep"}):
        figure.savefig(path, format=kind, metadata=metadata)
