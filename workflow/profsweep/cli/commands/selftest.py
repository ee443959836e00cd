from typing import Any

import click

_STYLES = {"ok": "green", "missed": "bold red", "skipped": "dim"}


@click.command("selftest")
@click.option("--slurm", is_flag=True, help="Submit each capture to Slurm.")
@click.option("--site", metavar="NAME", help="A site recipe's name or path.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Set a config key, e.g. setup=...")
@click.option(
    "-o", "--out", default="selftest", show_default=True, type=click.Path(file_okay=False), help="Its folder."
)
@click.option("--only", multiple=True, metavar="CASE", help="Run the first case and these; wildcards work.")
@click.option("--judge", type=click.Path(exists=True, file_okay=False), help="Check what was captured elsewhere.")
def command(
    slurm: bool, site: str | None, assignments: tuple[str, ...], out: str, only: tuple[str, ...], judge: str | None
) -> None:
    """Profile programs with known answers, and show expected beside measured.

    The job's `python` must have PyTorch. Exits with 1 on a miss.
    """
    from rich import box
    from rich.table import Table

    from profsweep.api.selftest import selftest
    from profsweep.report.console import console, plain
    from profsweep.study.settings.config import parse_assignments

    settings: dict[Any, Any] = parse_assignments(assignments)
    checks = selftest(out, slurm=slurm, settings=settings | ({"site": site} if site else {}), only=only, judge=judge)
    table, screen = Table(*checks.columns, box=box.SIMPLE_HEAD, show_edge=False), console()
    for row in checks.itertuples(index=False):
        table.add_row(*map(plain, row[:-1]), plain(row[-1], _STYLES[row[-1]]))
    screen.print(table)
    counts = ", ".join(f"{status}: {(checks['status'] == status).sum()}" for status in _STYLES)
    where = f"On {checks.attrs['gpu']}" if checks.attrs["gpu"] else "No GPU was seen, so none is confirmed"
    screen.print(plain(f"\n{where}. {counts}", "bold"))
    if checks.attrs["archive"]:
        screen.print(plain(f"To report the result, send {checks.attrs['archive']}."), soft_wrap=True)
    if (checks["status"] == "missed").any():
        raise SystemExit(1)
