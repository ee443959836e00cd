"""The `profsweep` command: finds its subcommands and turns errors into exit statuses."""

import pkgutil
from importlib import import_module
from typing import Any

import click

from profsweep import __version__, garbage
from profsweep.cli import commands
from profsweep.errors import ProfsweepError, describe


class _Commands(click.Group):
    """Each module of `cli.commands` holds one `command`, and is imported only when it is used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = import_module(f"{commands.__name__}.{cmd_name}").command
        return command

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ProfsweepError, OSError) as error:
            click.echo(f"profsweep: {describe(error)}", err=True)
            ctx.exit(2)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="profsweep")
def main() -> None:
    """Profile a training program over a sweep of settings, and learn what is fastest and what to fix.

    Exit status: 0 success; 1 a run failed or a gate tripped; 2 bad usage, config or input.
    """
    garbage.collect_seldom()
