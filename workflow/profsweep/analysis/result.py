"""What the analysis of one run gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from profsweep.analysis.outlook import Outlook
from profsweep.results.notices import Notice
from profsweep.trace.readers.probe import ProbeRecord

Metric = float | int | str | None


@dataclass
class Analysis:
    metrics: dict[str, Metric] = field(default_factory=dict)
    """The run's columns of summary.csv. A figure that the trace cannot give is None."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """By file name without `.csv`. A table without data has its columns and no rows."""
    warnings: list[Notice] = field(default_factory=list)
    system: dict[str, Any] = field(default_factory=dict)
    setup: dict[str, Any] = field(default_factory=dict)
    """What the probe saw the program set and accept, which advice must heed."""
    details: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Frames that are finer than any table, and are not written."""
    caveats: list[Notice] = field(default_factory=list)
    """What to know of the epoch's and the whole training's figures, such as why they are lower bounds."""

    records: Mapping[int, ProbeRecord] = field(default_factory=dict)
    """Those of the probe, by rank."""
    outlook: Outlook | None = None
    """Only a run without a tracer has one."""

    @property
    def traced(self) -> bool:
        """Whether it has a profiler's timeline, and not just the probe's times."""
        return bool(self.system.get("profiler", "none") != "none")

    def become(self, other: "Analysis") -> None:
        vars(self).update(vars(other))
