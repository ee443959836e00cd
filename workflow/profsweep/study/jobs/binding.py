"""Whether Open MPI would confine a command's ranks to one core each, which makes their steps too slow."""

import re
from collections.abc import Sequence
from typing import Any

from profsweep.results.notices import Notice, notice
from profsweep.study.commands import ranks
from profsweep.study.commands.calls import Call

_PLACED = re.compile(r"bind-to|binding_policy|map-by|rankfile|cpus-per-(proc|rank)")


def warnings(calls: Sequence[Call], settings: dict[str, Any]) -> list[Notice]:
    """Only for the command's own mpirun, since ours binds nothing."""
    starts = [ranks.start([call]) for call in calls if not call.script]
    has_few = any(start and start.kind == "mpirun" and start.on_each_of(1) in (1, 2) for start in starts)
    said = "\n".join([settings["command"], *settings.get("setup", []), *settings.get("env", {})])
    is_confined = has_few and "mpirun" in settings["command"] and not _PLACED.search(said)
    return [notice("ranks_confined_to_one_core")] if is_confined else []
