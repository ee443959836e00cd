"""Limits that Slurm does not refuse a job for, not even with --test-only: it leaves the job pending for ever."""

import re
from contextlib import suppress

from profsweep.engine.slurm import Slurm, SlurmError, as_minutes
from profsweep.study.jobs.allocation import Allocation


class Queues:
    def __init__(self, slurm: Slurm) -> None:
        self._partitions = _table(slurm, "sinfo", "--noheader", "--all", "--format=%R|%l|%a")
        # Without accounting there is no answer, and no QOS either.
        self._qos = _table(slurm, "sacctmgr", "-nP", "show", "qos", "format=name,maxwall,flags,maxtres,maxtrespu")

    def obstacle(self, request: Allocation, partition: str, gpus: int) -> tuple[str, str] | None:
        """Why the job would never start, and the remedy. `gpus` are those of all its nodes."""
        longest, state = self._partitions.get(partition, ["", "up"])
        wall, flags, *most = self._qos.get(request.qos or "", ["", ""])
        if state != "up":
            return f"partition {partition} is {state}", "Choose another `resources.partition`, or wait for this one."
        times = {f"QOS {request.qos}": wall}
        # A QOS may lift the partition's limit, so one that cannot be looked up has the benefit of the doubt.
        if not request.qos or (request.qos in self._qos and "PartitionTimeLimit" not in flags):
            times[f"partition {partition}"] = longest
        for holder, text in times.items():
            if request.minutes > (minutes := as_minutes(text) or request.minutes):
                return f"{holder} allows {minutes} minutes", "Lower `resources.minutes`, or choose another queue."
        cpus = request.nodes * request.tasks_per_node * (request.cpus_per_task or 1)
        asked = {"gres/gpu": gpus, "node": request.nodes, "cpu": cpus}
        for name, count in re.findall(r"([\w/]+)=(\d+)(?=,|$)", ",".join(most)):
            if asked.get(name, 0) > int(count):
                return f"QOS {request.qos} allows {name}={count}", "Ask for less in `resources`, or choose another QOS."
        return None


def _table(slurm: Slurm, *query: str) -> dict[str, list[str]]:
    with suppress(SlurmError):
        rows = (line.split("|") for line in slurm.call(*query).splitlines() if line.count("|") >= 2)
        return {name: fields for name, *fields in rows}
    return {}
