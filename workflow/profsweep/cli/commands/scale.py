"""profsweep scale"""

from typing import Any

import click

from profsweep.cli.study_options import study_options
from profsweep.errors import ProfsweepError


def _numbers(ctx: click.Context, option: click.Parameter, typed: str | None) -> list[int]:
    parts = (typed or "").replace(",", " ").split()
    if typed is not None and not (parts and all(part.isdecimal() and len(part) < 10 for part in parts)):
        raise click.BadParameter(f"`{typed}` is not a list of whole numbers, such as 1,2,4.")
    return [int(part) for part in parts]


@click.command("scale", context_settings={"allow_interspersed_args": False})
@study_options
@click.option("--slurm", is_flag=True, help="Submit each size to Slurm.")
@click.option("--nodes", metavar="1,2,4", callback=_numbers, help="The sizes, in full nodes.")
@click.option("--ranks", metavar="1,2,4", callback=_numbers, help="The sizes, in ranks of the whole job.")
@click.option("--rerun", multiple=True, metavar="PATTERN", help="Capture the matching runs again; '*' for all.")
def command(study: str | None, out: str | None, code: str | tuple[str, ...], **options: Any) -> None:
    """Time the job at several sizes, by default doubling up to its own, and say which to ask for."""
    from profsweep.api.scale import scale
    from profsweep.report.terminal import print_scaling

    if options["settings"].get("profilers", ["none"]) != ["none"]:
        raise ProfsweepError("`scale` only times the job, since a profiler would slow it. Leave out --profiler.")
    scaled = scale(study, command=code, out=out, **options)
    print_scaling(scaled.table, scaled.answer, scaled.whole, scaled.cautions)
    click.echo(f"\nTable: {scaled.folder / 'scaling.csv'}\nReport: {scaled.report}")
    if scaled.files:
        click.echo(f"For a proposal: {', '.join(path.name for path in scaled.files)} in {scaled.folder}")
    if scaled.failed:
        raise SystemExit(1)
