"""What a command that the report shows would do."""

import shlex
from unittest import mock

from click.testing import CliRunner

from profsweep.cli.main import main


def planned_by(command):
    """The plan of a dry run of it, in the current folder."""
    program, subcommand, *options = shlex.split(command.replace("\\\n", ""))
    assert program == "profsweep"
    with mock.patch("profsweep.engine.controller.describe") as describe:
        done = CliRunner().invoke(main, [subcommand, "--dry-run", *options], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return describe.call_args.args[0]
