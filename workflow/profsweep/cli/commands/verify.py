import json
from typing import TYPE_CHECKING, Any

import click

from profsweep.cli.study_options import study_options

if TYPE_CHECKING:
    from profsweep.api.verify import Verified

_ANSWERS = {True: "agree", False: "differ", None: "are unchecked"}


@click.command("verify", context_settings={"allow_interspersed_args": False})
@study_options
@click.option("--slurm", is_flag=True, help="Run the comparison in one Slurm job.")
@click.option("--against", default="HEAD", show_default=True, metavar="REF", help="The revision to compare with.")
@click.option("--budget", type=float, default=10, show_default=True, metavar="MINUTES", help="The most it may take.")
@click.option("--format", "style", type=click.Choice(["terminal", "json"]), default="terminal", help="What to print.")
def command(study: str | None, out: str | None, code: str | tuple[str, ...], style: str, **options: Any) -> None:
    """Say whether the working tree is faster than a revision of git, and still the same training.

    The exit status is 1 if it is slower, changes the training or fails. The runs go into results/verify.
    """
    from profsweep.api.verify import verify
    from profsweep.engine import progress

    verified = verify(study, command=code, out=out, **options)
    if style == "json":
        click.echo(json.dumps(verified.to_dict(), indent=1))
        for caution in verified.cautions:
            progress.say(f"Note: {caution}")
    else:
        _print(verified)
    if not verified.passed:
        raise SystemExit(1)


def _print(verified: "Verified") -> None:
    from rich import box
    from rich.table import Column, Table

    from profsweep.report.console import console, say
    from profsweep.wording import duration

    say(verified.reason, "bold green" if verified.passed else "bold red")
    if verified.verdict != "failed":
        say(" ".join(f"The {name} {_ANSWERS[agree]}." for name, agree in verified.agree.items()))
    table = Table("", *(Column(name, justify="right") for name in ("before", "after")), box=box.SIMPLE_HEAD)
    whole = ("whole training", verified.parts["before_s"].sum(), verified.parts["after_s"].sum())
    for part, *seconds in [*verified.parts.itertuples(index=False), whole] if len(verified.parts) else []:
        if max(seconds) > 0.002 * whole[1]:
            table.add_row(part.replace("_", " "), *(duration(max(one, 0)) for one in seconds))
    if table.rows:
        console().print(table)
    for caution in verified.cautions:
        say(f"Note: {caution}", "yellow")
