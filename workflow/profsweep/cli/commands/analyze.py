"""profsweep analyze"""

import os
import signal
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from profsweep.errors import ProfsweepError


@click.command("analyze")
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@click.option("-o", "--out", "--output", metavar="OUT", help="Results folder: `analysis`, or a watched job's own.")
@click.option(
    "--window",
    type=click.Choice(["steps", "gpu"]),
    help="The selected steps (the default where steps are known), or each GPU's first activity to its last.",
)
@click.option("--key-node", "--key_node", metavar="NAME", help="The range or operator whose end is the end of a step.")
@click.option("--iter-start", "--iter_start", type=click.IntRange(min=0), help="The first step to use, counted from 0.")
@click.option("--iter-stop", "--iter_stop", type=click.IntRange(min=0), help="The last step to use.")
@click.option(
    "--samples-per-step", type=float, metavar="N", help="Samples in a step, over all ranks; gives throughput."
)
@click.option(
    "--job", default="", metavar="ID", help="Of a watched folder that holds several Slurm jobs, only this one."
)
@click.pass_context
def command(ctx: click.Context, /, paths: tuple[str, ...], out: str | None, **options: Any) -> None:
    """Make the tables and report from existing traces, or for a watched job.

    Each PATH is one run: a trace of PyTorch, Nsight Systems, XProf or rocprofv3, a report of Nsight Compute, or a
    folder with one for each rank. Or it is the folder of `profsweep watch`, during or after the job.
    """
    # No matrices are multiplied here, and OpenBLAS's idle threads would spin on the cores that read the trace.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    from profsweep.trace.readers.pytorch.parts import head_start

    # The other cores begin to read while this one imports pandas.
    if paths[0].endswith(".json") and os.path.isfile(paths[0]) and os.access(paths[0], os.R_OK):
        ctx.with_resource(head_start(Path(paths[0])))

    from profsweep.api.analyze import USUAL_OUT, analyze
    from profsweep.postprocess.study_tables import Collected
    from profsweep.report.terminal import print_study

    for ending in (signal.SIGTERM, signal.SIGHUP):  # so that these, too, leave nothing behind
        if signal.getsignal(ending) == signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
    try:
        results = analyze(paths, out or USUAL_OUT, **options)
    except ProfsweepError as error:
        problems = str(error).splitlines()
    else:
        if not isinstance(results, Collected):
            from profsweep.report.watched_terminal import print_account

            print_account(results)
            return
        failed = results.summary["status"] == "failed"
        print_study(replace(results, summary=results.summary[~failed]))
        problems = list(results.summary["error"][failed])
    for problem in problems:
        click.echo(f"profsweep: {problem}", err=True)
    ctx.exit(2 if problems else 0)
