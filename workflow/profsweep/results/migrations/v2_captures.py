"""Whether a capture of format 1 is one of what a study asks for today, and which settings were in force in it.

Format 1 stored two digests, and no settings. `settings_key`, which 0.1.0 lacks, is of what the user and the recipe set,
so it can be worked out again. `capture_key` is of the job script and the watched files. It vouches for the stored
job.sh, whose lines are then held against the settings.
"""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from profsweep import digests
from profsweep.results.migrations import v2_scripts
from profsweep.results.migrations.v2_scripts import Stored
from profsweep.results.request import Request

# These were in its schemas, so that `null` said more than leaving the key out.
_DEFAULTS = {
    "launcher": "auto",
    "resources.nodes": 1,
    "resources.gpus": 1,
    "resources.cpus": 8,
    "resources.mem_gb": 16,
    "resources.minutes": 20,
    "slurm.gpu_request": "gpus-per-node",
    "slurm.memory_request": "mem",
    **{f"{name}.{key}": value for name, block in v2_scripts.PROFILER_DEFAULTS.items() for key, value in block.items()},
}
_UNLESS_SET = {
    **{key: [] for key in ("modules", "module_paths", "setup", "env", "before", "after")},
    **{key: [] for key in ("capture.secrets", "capture.not_secrets", "resources.sbatch_args")},
    **dict.fromkeys(["login_shell", "module_purge", "resources.exclusive"], False),
    **dict.fromkeys(["capture.divert_checkpoints", "capture.lines", "capture.inspect"], True),
    "container.runtime": "apptainer",
    "container.python": "python3",
    "kubernetes.python": "python3",
    "kubernetes.shm_gb": 10,
}
# The keys whose value job.sh or the IPUJob shows. Any other is of a later release.
_SHOWN = re.compile(
    r"command|launcher|env|setup|before|after|modules|module_(init|purge|paths)|login_shell|scratch"
    r"|(apply|kubernetes|torch|nsys|popvision)\..+|slurm\.(gpu_request|memory_request|ipu_gres)"
    r"|resources\.(nodes|gpus|ipus|tasks_per_node|cpus|mem_gb|minutes)"
    r"|resources\.(account|partition|qos|gpu_type|constraint|exclusive|sbatch_args)"
    r"|steps\.(window|skip|record|delay|duration|marker)|container\.(image|runtime|args|python)"
    r"|dlprof\.(mode|reports|delay|duration|nsys_opts|force|output_path|executable|extra_args)"
    r"|poplar\.(sdk|ipus_per_replica|poprun_args)"
    r"|capture\.(trace_ranks|sample_seconds|divert_checkpoints|lines|inspect|secrets|not_secrets)"
)
_INCIDENTAL = re.compile(r"^(profsweep_(study|results|python)=|aggregation=\().*$", re.MULTILINE)
_WINDOWS = {
    "auto": r"--auto",
    "epoch": r"--epoch --skip (?P<skip>\d+)",
    "seconds": r"--delay (?P<delay>\S+) --duration \S+",
    "steps": r"--skip (?P<skip>\d+) --record (?P<record>\d+)",
}


def settings_in_force(record: Stored, keys: Mapping[str, str], folder: Path, request: Request) -> dict[str, Any] | None:
    """As `Request.settings`, but with the defaults of then. None if the capture is of other settings."""
    path = folder / "job.sh"
    script = path.read_bytes().decode(errors="replace") if path.is_file() else ""
    has_key = keys["settings_key"] in _settings_keys(request, record.trial)
    if not (has_key or _script_agrees(script, keys["capture_key"], record, request)):
        return None
    defaults = {key: value for key, value in (_DEFAULTS | _UNLESS_SET).items() if key in request.settings}
    layout = {f"resources.{key}": record.resources.get(key) for key in ("nodes", "gpus")}
    chosen = {key: request.settings.get(key) for key in request.chosen}
    return defaults | layout | {"launcher": _launcher_in(script)} | _window_in(script) | chosen


def _settings_keys(request: Request, is_trial: bool) -> Iterator[str]:
    """A trial had its kind among its variables."""
    typed = request.typed
    kinds = [{"PROFSWEEP_TRIAL": kind} for kind in ("same", "varied")] if is_trial else [{}]
    for more in kinds:
        chosen = _as_keyed(typed | {"env": (typed.get("env") or {}) | more})
        yield digests.of(chosen, request.point, request.templates, request.watched)


def _as_keyed(typed: Mapping[str, Any], above: str = "") -> dict[str, Any]:
    keyed = {}
    for key, value in typed.items():
        name = above + key
        if isinstance(value, dict):
            is_ordered = name.startswith(("env", "slurm.gpu_types", "kubernetes.labels"))
            if within := _as_keyed(value, f"{name}."):
                keyed[key] = list(within.items()) if is_ordered else within
        elif value is not None or any(f"{known}.".startswith(f"{name}.") for known in _DEFAULTS):
            keyed[key] = value
    return keyed


def _launcher_in(script: str) -> str:
    return "".join(re.findall(r"task --out .* --launcher (\w+)", script)[-1:])


def _window_in(script: str) -> dict[str, Any]:
    for window, pattern in _WINDOWS.items():
        if found := re.search(rf"^ +{pattern} \\$", script, re.MULTILINE):
            return {"steps.window": window} | {f"steps.{key}": float(n) for key, n in found.groupdict().items()}
    return {}


def _script_agrees(script: str, capture_key: str, record: Stored, request: Request) -> bool:
    workdir = request.job.get("kubernetes", {}).get("workdir", "")
    return (
        digests.of(_INCIDENTAL.sub("", script) + request.manifest + workdir, request.watched) == capture_key
        and all(map(_SHOWN.fullmatch, request.chosen))
        and _resources_agree(record.resources, request)
        and _launcher_agrees(_launcher_in(script), record.resources, request)
        and v2_scripts.agrees(script, record, request)
    )


def _resources_agree(then: Mapping[str, Any], request: Request) -> bool:
    """One that is left to us may have been the default of then."""
    for key in ("nodes", "gpus", "ipus", "tasks_per_node", "cpus", "mem_gb", "minutes"):
        name = f"resources.{key}"
        is_default = name not in request.chosen and then.get(key) == _DEFAULTS.get(name)
        if then.get(key) != request.settings.get(name) and not is_default:
            return False
    return True


def _launcher_agrees(then: str, resources: Mapping[str, Any], request: Request) -> bool:
    """0.1.0 did not look into the command's files, and went by the number of GPUs."""
    tasks = resources["nodes"] * (resources.get("tasks_per_node") or resources["gpus"] or 1)
    return then == request.launcher or ("launcher" not in request.chosen and then == ("srun" if tasks > 1 else "none"))
