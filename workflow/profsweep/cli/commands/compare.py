"""profsweep compare"""

import json
from typing import Any

import click


@click.command("compare")
@click.argument("base")
@click.argument("new")
@click.option("--fail-over", type=float, metavar="PCT", help="Exit 1 for a sure slowdown this large, or a failed run.")
@click.option(
    "--format",
    "style",
    type=click.Choice(["terminal", "markdown", "json"]),
    default="terminal",
    show_default=True,
    help="What to print.",
)
@click.option("--key-node", "--key_node", metavar="NAME", help="For traces: the range that occurs once a step.")
@click.option("--iter-start", "--iter_start", type=click.IntRange(min=0), help="For traces: the first step to use.")
@click.option("--iter-stop", "--iter_stop", type=click.IntRange(min=0), help="For traces: the last step to use.")
@click.pass_context
def command(ctx: click.Context, /, base: str, new: str, style: str, **options: Any) -> None:
    """Say how step time changed from BASE to NEW, and why.

    Each is a trace, a folder of ranks, a run's folder, a results folder, or RESULTS@LABEL for the runs of one label.
    """
    from profsweep.api.compare import compare
    from profsweep.report.comparison import print_comparison

    comparison = compare(base, new, **options)
    if style == "json":
        click.echo(json.dumps(comparison.to_dict(), indent=1, allow_nan=False))
    elif style == "markdown":
        click.echo(comparison.to_markdown(), nl=False)
    else:
        print_comparison(comparison)
    ctx.exit(int(comparison.regression))
