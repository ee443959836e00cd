import shlex

import click


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False))
@click.option("--example", default="quickstart", show_default=True, help="The example to start from.")
@click.option("--from", "script", metavar="SCRIPT", help="A batch script to start from instead.")
def command(folder: str, example: str, script: str | None) -> None:
    """Make a study folder with a commented config, from an example or from your batch script."""
    from profsweep.api.init import init

    init(folder, example=example, from_script=script)
    click.echo(
        f"Made a study in {folder}. {'Check' if script else 'Edit'} its config.yaml, then:\n\n"
        f"  cd {shlex.quote(folder)}\n"
        "  profsweep doctor        # would it run?\n"
        "  profsweep run --slurm   # or without --slurm, on this machine or for Kubernetes"
    )
