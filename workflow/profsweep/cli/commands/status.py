import click


@click.command("status")
@click.argument("results", default=".", type=click.Path(exists=True, file_okay=False))
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list instead of a table.")
@click.option(
    "--job", default="", metavar="ID", help="Of a watched folder that holds several Slurm jobs, only this one."
)
def command(results: str, as_json: bool, job: str) -> None:
    """Show each run's state, Slurm job and cause of failure, or how a watched job is getting on.

    RESULTS is a results folder, the study that holds one, or the folder of `profsweep watch`.
    """
    from rich import box
    from rich.table import Table

    from profsweep.api.status import status
    from profsweep.report.console import console, plain

    runs = status(results, job=job)
    if as_json:
        click.echo(runs.to_json(orient="records", indent=1))
        return
    if "answer" in runs:
        from profsweep.report.watched_terminal import print_standing

        print_standing(runs["answer"][0], runs["warnings"][0])
        return
    table = Table("run", "state", "job", "host", box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    table.columns[0].overflow = "fold"
    for row in runs.to_dict("records"):
        table.add_row(*(plain(row[column]) for column in ("run", "state", "slurm_job", "host")))
    out = console()
    out.print(table)
    for row in runs[runs["cause"] != ""].to_dict("records"):
        out.print(
            plain(f"{row['run']}: {row['cause']}" + (f" Log: {row['log']}" if row["log"] else "")), soft_wrap=True
        )
    out.print(", ".join(f"{count} {state}" for state, count in runs["state"].value_counts().items()))
