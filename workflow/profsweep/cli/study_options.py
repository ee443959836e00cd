"""The options that name a study and change its settings, for the commands that take one."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

_OPTIONS = [
    click.argument("program", metavar="[-- COMMAND]", nargs=-1, type=click.UNPROCESSED),
    click.option(
        "-c", "--config", "study", type=click.Path(exists=True), help="A study folder or config file.  [default: .]"
    ),
    click.option("-o", "--out", type=click.Path(file_okay=False), help="The results folder.  [default: results]"),
    click.option("--profiler", "profilers", multiple=True, metavar="NAME", help="Use this profiler; may be repeated."),
    click.option("--site", metavar="NAME", help="A site recipe's name or path."),
    click.option(
        "--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Set a config key, e.g. steps.record=20."
    ),
]


def study_options(command: Callable[..., None]) -> Callable[..., None]:
    """The command receives them as `study`, `out`, `code` and `settings`."""

    @wraps(command)
    def with_settings(
        program: tuple[str, ...],
        profilers: tuple[str, ...],
        site: str | None,
        assignments: tuple[str, ...],
        **rest: Any,
    ) -> None:
        from profsweep.study.settings.config import parse_assignments

        settings: dict[Any, Any] = parse_assignments(assignments)
        settings |= {"profilers": [name for names in profilers for name in names.split(",")]} if profilers else {}
        settings |= {"site": site} if site else {}
        # One argument is a whole command line in quotes, as for `ssh` or `watch`.
        command(code=program[0] if len(program) == 1 else program, settings=settings, **rest)

    decorated: Callable[..., None] = with_settings
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
