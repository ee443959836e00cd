"""Writes columns.md from results/columns.yaml: `make docs`."""

import re
from pathlib import Path

from profsweep.results import columns

HEAD = """\
# Columns

<!-- Written by `make docs` from workflow/profsweep/results/columns.yaml. -->

`summary.csv`, `points.csv` and `tuning*.csv` are in the results folder, the other tables in `runs/<run>/`. Those cover
the [window](metrics.md#window), and are summed over ranks unless they have a `rank` column. A figure that cannot be
known is empty. KB and MB are powers of two. [Metrics](metrics.md) has the methods.
"""
COMBINED = {"sum": "Added over devices.", "max": "The largest of the devices.", "mean": "Mean over working devices."}


def page():
    source = columns.source()
    tables = [name for name in source if "row" in source[name]]
    groups = [name for name in source if any(f"+{name}" in source[table]["columns"] for table in tables)]
    lines, defined = [HEAD], {}
    for table in [*tables[:2], *groups, *tables[2:]]:
        entry, rows, as_above = source[table], [], []
        for name in entry["columns"]:
            if name.startswith("+"):
                title = source[name[1:]]["title"]
                rows.append(f"| [{title}](#{re.sub(r'[^a-z-]', '', title.lower().replace(' ', '-'))}) | | |")
                continue
            column = columns.of(table)[name]
            if defined.setdefault(name, (table, column))[0] != table and defined[name][1] == column:
                as_above.append(f"`{name}`")
                continue
            meaning = f"{column.meaning} {COMBINED.get(column.devices, '') if table in groups else ''}".strip()
            rows.append(f"| `{name.replace('*', '<axis>')}` | {column.unit or column.type} | {meaning} |")
        lines += (
            [f"## {entry['title']}\n"] if table in groups else [f"## {table}.csv\n\nA row for each {entry['row']}.\n"]
        )
        lines += ["| Column | Unit or type | Meaning |\n|---|---|---|", *rows, ""] if rows else []
        lines += [f"As above: {', '.join(as_above)}.\n"] if as_above else []
    return "\n".join(lines)


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page())
