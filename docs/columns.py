"""Writes columns.md from results/columns.yaml: `make docs`."""

from pathlib import Path

from profsweep.results import columns

HEAD = """\
# Columns

<!-- Written by `make docs` from workflow/profsweep/results/columns.yaml. -->

A column's unit is in its name, and KB and MB are powers of two. What cannot be known is empty. Each column stands here
once, unless a later table gives it another meaning. The more specialised ones, such as DLProf's and the IPUs', are in
[columns.yaml](../workflow/profsweep/results/columns.yaml) and the report's tooltips. [Methods](methods.md) has the
methods.
"""
OF_A_RUN = """\
## The tables of a run

These are in `runs/<run>/`. They cover the window, and are summed over ranks unless they have a `rank` column.
"""
STUDY_TABLES = ("summary", "points", "scaling", "tuning", "tuning_edits")
RUN_TABLES = (
    *("total", "steps", "kernels", "ops", "lines", "modules"),
    *("roofline", "ranks", "transfers", "findings", "writes"),
)
WATCHED_TABLES = ("hours", "events", "starts", "course")
SPECIALISED = ("dlprof_", "ipu_")


def listed(table, defined):
    """The columns of a table or group that are not in `defined`, which gains them, and then those of its groups."""
    source = columns.source()
    # A table may give a name a meaning of its own.
    names = [name for name, own in source[table]["columns"].items() if name not in defined or "meaning" in (own or {})]
    defined.update(names)
    yield "|Column|Meaning|\n|---|---|"
    for name in (name for name in names if not name.startswith("+")):
        yield f"|`{name.replace('*', '<axis>')}`|{columns.of(table)[name].meaning}|"
    for group in (name[1:] for name in names if name.startswith("+") and not name[1:].startswith(SPECIALISED)):
        yield f"\n### {source[group]['title']}\n"
        yield from listed(group, defined)


def section(table, level, defined):
    row = columns.source()[table]["row"]
    return "\n".join([f"{level} {table}.csv\n\nA row for each {row}.\n", *listed(table, defined), ""])


def page():
    defined = set()
    others = [
        f"|`{table}.csv`|{entry['row'].partition('. ')[0]}|"
        for table, entry in columns.source().items()
        if "row" in entry
        and not table.startswith(SPECIALISED)
        and table not in STUDY_TABLES + RUN_TABLES + WATCHED_TABLES
    ]
    return "\n".join(
        [
            HEAD,
            *(section(table, "##", defined) for table in STUDY_TABLES),
            OF_A_RUN,
            *(section(table, "###", defined) for table in RUN_TABLES),
            "### Other tables\n\n|Table|A row for each|\n|---|---|",
            *others,
            "\n## The tables of a watched job\n\nThese are in its folder, beside its `findings.csv`.\n",
            *(section(table, "###", defined) for table in WATCHED_TABLES),
        ]
    )


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page())
