"""`python -m profsweep.engine.start_snakemake ARGUMENTS`: Snakemake, as `profsweep run` starts it."""

import os
from pathlib import Path
from typing import Any

from snakemake_interface_common.plugin_registry import PluginRegistryBase

from profsweep import garbage
from profsweep.engine.work import VARIABLE, Work


def _collect_no_plugins(self: Any) -> None:
    self.plugins = {}


def main() -> None:
    garbage.collect_seldom()
    if not Work.load(Path(os.environ[VARIABLE])).orders.on_slurm:
        # Snakemake imports every installed plugin. Slurm's then imports pandas, and waits for `scontrol` to answer.
        PluginRegistryBase.collect_plugins = _collect_no_plugins  # type: ignore[method-assign]

    from snakemake import cli

    cli.main()


if __name__ == "__main__":
    main()
