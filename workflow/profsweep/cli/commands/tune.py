from typing import Any

import click

from profsweep.cli.study_options import study_options


@click.command("tune", context_settings={"allow_interspersed_args": False})
@study_options
@click.option("--slurm", is_flag=True, help="Run the whole search in one Slurm job.")
@click.option("--budget", type=float, default=30, show_default=True, metavar="MINUTES", help="For trials and proof.")
@click.option("--exact", is_flag=True, help="Try only remedies that leave the arithmetic alone.")
def command(study: str | None, out: str | None, code: str | tuple[str, ...], **options: Any) -> None:
    """Try remedies on copies of the program, and write a patch whose gain is proved."""
    from profsweep.api.tune import tune
    from profsweep.cli.tuning_output import print_tuning

    tuned = tune(study, command=code, out=out, **options)
    print_tuning(tuned)
    if tuned.failed:
        raise SystemExit(1)
