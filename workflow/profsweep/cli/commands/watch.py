"""profsweep watch"""

import os

import click

# As a shell gives them.
_CANNOT_RUN, _NOT_FOUND = 126, 127


@click.command("watch", context_settings={"allow_interspersed_args": False})
@click.option(
    "-o", "--out", "--output", metavar="OUT", help="The folder for the records; by default a new one in watched/."
)
@click.option("--marker", default="", metavar="MODULE:FUNCTION", help="The function that makes one step, as for JAX.")
@click.argument("words", nargs=-1, type=click.UNPROCESSED, metavar="-- COMMAND")
def command(out: str | None, marker: str, words: tuple[str, ...]) -> None:
    """Run your real job as it is, and keep an account of where its hours go.

    COMMAND is `sbatch job.sbatch`, or inside a script, the line that trains. Its files, output, signals and exit status
    are its own. Follow it with `profsweep status OUT` and `profsweep analyze OUT`. Give a job that resumes an earlier
    one the same OUT.
    """
    from profsweep.api.watch import prepare
    from profsweep.capture.processes import restore_signals
    from profsweep.engine import watching

    launch = prepare(words, out, marker)
    try:
        if launch.submits:
            raise SystemExit(watching.submit(launch))
        restore_signals()
        os.execvpe(launch.command[0], launch.command, launch.variables)
    except OSError as error:
        click.echo(f"profsweep: `{launch.command[0]}` could not be started: {error.strerror}.", err=True)
        raise SystemExit(_NOT_FOUND if isinstance(error, FileNotFoundError) else _CANNOT_RUN) from error
