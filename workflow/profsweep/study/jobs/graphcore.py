"""What a run on IPUs needs of the plan: its `poprun` line, and a profile that nothing in the command can undo."""

import re
import shlex
from dataclasses import replace
from typing import Any

from profsweep.errors import ProfsweepError
from profsweep.probe.protocol import ADOPT_VARIABLE
from profsweep.study.commands import shell
from profsweep.study.commands.options import joined_options
from profsweep.study.jobs.launch import Layout
from profsweep.study.settings.scalars import Scalar
from profsweep.study.settings.schema import BUILT_IN, origin

# Instances on other hosts start with a fresh environment.
_FORWARDED = ("PATH", "LD_LIBRARY_PATH", "PYTHONPATH", "OPAL_PREFIX", "PROFSWEEP_RUN_DIR", ADOPT_VARIABLE)
# Only the job knows its hosts. In a larger allocation, a run has the first ones.
_HOSTS = '--host="$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1,{}p | paste -sd,)"'
_OURS = {
    "--num-instances": "resources.tasks_per_node",
    "--num-replicas": "resources.ipus",
    "--ipus-per-replica": "poplar.ipus_per_replica",
}


def without_default_gpu(resources: dict[Scalar, Any]) -> dict[Scalar, Any]:
    """A run that asks for IPUs gets no GPU unless somebody says so."""
    ipus, gpus = resources.get(Scalar("ipus")), resources.get(Scalar("gpus"))
    implied = isinstance(ipus, Scalar) and not ipus.null and ipus != "0" and origin(gpus) == BUILT_IN
    return resources | {Scalar("gpus"): Scalar("0", BUILT_IN)} if implied else resources


def adapt(settings: dict[str, Any], layout: Layout) -> tuple[dict[str, Any], Layout]:
    """poprun starts its instances through mpirun, so from here on its launcher is `mpi`."""
    command = settings["command"]
    if "popvision" in settings and (inline := re.search(r"\b(POPLAR_ENGINE_OPTIONS|PVTI_OPTIONS)=", command)):
        raise ProfsweepError(
            f"`command` sets {inline[1]}, which would switch the profile off. Move it to `env`, where it is merged."
        )
    if "popvision" in settings and "trace_ranks" in settings.get("capture", {}):
        raise ProfsweepError("Poplar's instances end together, so `popvision` cannot go with `capture.trace_ranks`.")
    if layout.launcher != "poprun":
        return settings, layout
    if not re.search(r"(^|[\s/;&(])poprun\s", command):
        words = [*map(shell.quote, _poprun(settings, layout))]
        if layout.nodes > 1 and not any(word.lstrip("'").startswith(("--host", "-H")) for word in words):
            words.append(_HOSTS.format(layout.nodes))
        command = " ".join([*words, shell.as_program(command)])
    return settings | {"command": command}, replace(layout, launcher="mpi")


def _poprun(settings: dict[str, Any], layout: Layout) -> list[str]:
    poplar = settings.get("poplar", {})
    ipus, each = settings["resources"].get("ipus", 0) * layout.nodes, poplar.get("ipus_per_replica", 1)
    if not ipus:
        raise ProfsweepError("`launcher: poprun` needs `resources.ipus`.")
    if ipus % (each * layout.ranks):
        raise ProfsweepError(
            f"{ipus} IPUs cannot be shared evenly by {layout.ranks} instances with {each} IPUs a replica. "
            f"Make `resources.ipus` a multiple of `resources.tasks_per_node` times `poplar.ipus_per_replica`."
        )
    extra = joined_options(poplar.get("poprun_args", []))
    names = [option.partition("=")[0] if option.startswith("--") else option[:2] for option in extra]
    if taken := next((name for name in names if name in _OURS), None):
        raise ProfsweepError(f"`poplar.poprun_args` cannot hold `{taken}`. It follows from `{_OURS[taken]}`.")
    if layout.nodes > 1:
        theirs = [option.partition("=")[2] for option in extra if option.startswith("--mpi-local-args=")]
        forwarded = shlex.join(word for name in (*_FORWARDED, *settings.get("env", {})) for word in ("-x", name))
        extra = [option for option in extra if not option.startswith("--mpi-local-args=")]
        extra.append(f"--mpi-local-args={' '.join([forwarded, *theirs])}")
    shape = zip(_OURS, (layout.ranks, ipus // each, each), strict=True)
    return ["poprun", *(f"{name}={value}" for name, value in shape), *extra]
