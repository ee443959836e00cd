import shlex
from typing import Any

import click

from profsweep.cli.study_options import study_options

_STYLES = {"kept": "green", "confirmed": "bold green", "advice": "cyan", "changed_training": "yellow", "failed": "red"}


@click.command("tune", context_settings={"allow_interspersed_args": False})
@study_options
@click.option("--slurm", is_flag=True, help="Run the whole search in one Slurm job.")
@click.option("--budget", type=float, default=30, show_default=True, metavar="MINUTES", help="For trials and proof.")
@click.option("--exact", is_flag=True, help="Try only remedies that leave the arithmetic alone.")
def command(study: str | None, out: str | None, code: str | tuple[str, ...], **options: Any) -> None:
    """Try remedies on copies of the program, and write a patch whose gain is proved."""
    from rich import box
    from rich.table import Table

    from profsweep.api.tune import tune
    from profsweep.report.console import console, plain

    tuned, screen = tune(study, command=code, out=out, **options), console()
    table = Table("remedies", "verdict", "reason", box=box.SIMPLE_HEAD)
    for row in [] if tuned.failed else tuned.trials.to_dict("records"):
        table.add_row(
            plain(row["remedies"]), plain(row["verdict"], _STYLES.get(row["verdict"], "")), plain(row["reason"])
        )
    if table.rows:
        screen.print(table)
    lines = [(tuned.answer, "bold"), *((f"  {line}", "") for line in tuned.edit_lines)]
    lines += [(f"Note: {caution}", "yellow") for caution in tuned.cautions]
    lines.append((f"\nReport: {tuned.report}", ""))
    if tuned.confirmed:
        lines.append((f"As a study: {tuned.config}", ""))
    if tuned.patch:
        lines.append(
            (f"To keep it: {shlex.join(['git', '-C', str(tuned.patch_folder), 'apply', str(tuned.patch)])}", "")
        )
    for text, style in lines:
        screen.print(plain(text, style), soft_wrap=True)
    if tuned.failed:
        raise SystemExit(1)
