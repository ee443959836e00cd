import click

from profsweep.wording import listed


@click.command("bundle")
@click.argument("results", default=".", type=click.Path(exists=True, file_okay=False))
@click.option("-o", "--out", type=click.Path(), help="The archive.  [default: STUDY-results.tar.gz]")
@click.option("--raw", is_flag=True, help="Add the profilers' own reports, for Nsight, TensorBoard or PopVision.")
def command(results: str, out: str | None, raw: bool) -> None:
    """Pack the results into one archive to take home.

    RESULTS is a results folder or the study that holds one.
    """
    from profsweep.api.bundle import bundle

    made = bundle(results, out, raw=raw)
    for run, reason in made["withheld"].items():
        click.echo(f"Left out of {run}: {reason}.", err=True)
    if made["redacted"]:
        click.echo(f"Credentials are replaced by *** in the archive's {listed(made['redacted'])}.", err=True)
    click.echo(f"Wrote {made['archive']} ({made['archive'].stat().st_size / 2**20:.1f} MB). On your own machine, run:")
    click.echo(f"  {made['copy_command']}")
