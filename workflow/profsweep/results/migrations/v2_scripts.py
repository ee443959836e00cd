"""Holds the lines of a job.sh of format 1 against the settings that a study has today."""

import re
import shlex
from collections.abc import Iterable, Iterator
from typing import Any, Protocol

from profsweep.results.request import Request

PROFILER_DEFAULTS: dict[str, dict[str, Any]] = {
    "torch": {"record_shapes": True},
    "nsys": {"trace": ["nvtx", "cuda", "cudnn", "cublas"], "sample": "none"},
    "dlprof": {"mode": "pytorch", "reports": ["detail"], "force": True},
}
# How the lines begin that hold nothing of the user's, or only what run.json has too.
_OURS = (
    "#SBATCH --job-name=",
    "#SBATCH --nodes=",
    "#SBATCH --ntasks-per-node=",
    "#SBATCH --cpus-per-task=",
    "#SBATCH --time=",
    "set -eo pipefail",
    "trap 'echo \"job.sh stopped",
    "profsweep_",
    "[[ $PROFSWEEP_OUT ]]",
    "unset PROFSWEEP_OUT",
    "export PROFSWEEP_RUN_DIR=",
    'mkdir -p "$PROFSWEEP_RUN_DIR"',
    'cd "$profsweep_study"',
    'for init in "$MODULESHOME',
    "type module &>",
    "[[ -r $init ]]",
    "if [[ -z $POPLAR_SDK_ENABLED ]]",
    'scripts=("$sdk"',
    'for script in "$sdk/',
    'for script in "${scripts[@]}"',
    "[[ -f ${scripts[0]} ]]",
    'echo "Using the Poplar SDK',
    "aggregation=(",
    'capture=("$profsweep_python"',
    ': "${SLURM_JOB_ID:?this run',
    "unset SLURM_GPUS_PER_TASK SLURM_TRES_PER_TASK",
    "start=(srun ",
    "[[ $SLURM_JOB_ID ]] || start=",
    "export SRUN_CPUS_PER_TASK=",
    "export OMPI_MCA_hwloc_base_binding_policy=${",
    "export PRTE_MCA_hwloc_default_binding_policy=${",
    'exec "${capture[@]}" supervise ',
    "--or-ranks ",
    "--elapsed ",
    '"${start[@]}" ',
    '"${capture[@]}" task --out ',
    "task --out ",
    "--stepless-seconds ",
    "--no-tracking ",
    '"${options[@]/#/--option=}"',
)
_AMOUNT = re.compile(r"(--(?:mem|mem-per-gpu)=|--gpus[\w-]*=(?:\S+:)?|gpu:(?:[^,:]+:)?)\d+[MG]?\b")


class Stored(Protocol):
    """What run.json says of the capture."""

    run: str
    profiler: str
    resources: dict[str, Any]
    versions: dict[str, str]
    trial: bool


def agrees(script: str, record: Stored, request: Request) -> bool:
    """The script has what the own templates add, lacks what they remove, and is otherwise what the settings give."""
    command = request.job["command"].strip()
    forms = (command, f"bash -c {shlex.quote(command)}", f"bash -o pipefail -c {shlex.quote(command)}")
    ending = rf"^ *(torchrun --no-python |mpirun -np \d+ )?({'|'.join(map(re.escape, forms))})\s*\Z"
    before_command, found = re.subn(ending, "", script, flags=re.MULTILINE)

    added, removed = (set(_telling(line[1:] for line in request.template_changes if line[0] == sign)) for sign in "+-")
    whole = set(_telling(script.split("\n") + request.manifest.split("\n")))
    expected = _telling("\n".join(_script_lines(record, request)).split("\n"))
    stored = _telling(before_command.split("\n"))
    return (
        bool(found)
        and added <= whole
        and not (removed - added) & whole
        and [line for line in stored if line not in added] == [line for line in expected if line not in added | removed]
    )


def _telling(lines: Iterable[str]) -> list[str]:
    """Those that say something of the settings. The amounts of a Slurm request are known from run.json."""
    kept = (line.strip() for line in lines if not _is_ours(line.strip()))
    return [_AMOUNT.sub(r"\1", line) if line.startswith("#SBATCH") else line for line in kept]


def _is_ours(line: str) -> bool:
    is_comment = line.startswith("#") and not line.startswith(("#!", "#SBATCH "))
    return is_comment or line in ("", "done", "else", "fi") or line.startswith(_OURS)


def _script_lines(record: Stored, request: Request) -> Iterator[str]:
    """The lines in which format 1 put these settings."""
    job = request.job
    yield "#!/bin/bash -l" if job.get("login_shell") else "#!/bin/bash"
    if "kubernetes" not in job:
        yield from (f"#SBATCH {_quote(option)}" for option in request.sbatch_options)
    for script in job.get("module_init", []):
        failure = 'echo "Could not initialise the module system. Check module_init." >&2; exit 1;'
        yield f"source {_path(script)} || {{ {failure} }}"
    if job.get("module_purge"):
        yield "module purge || true  # sticky modules stay, which Environment Modules calls an error"
    yield from (f"module use {_path(folder)}" for folder in job.get("module_paths", []))
    yield from (f"module load {' '.join(map(_quote, entry.split()))}" for entry in job.get("modules", []))
    if sdk := job.get("poplar", {}).get("sdk"):
        yield f"sdk={_path(sdk)}"
    yield from job.get("setup", [])
    yield from (f"export {name}={_quote(value)}" for name, value in job.get("env", {}).items())
    yield from _option_lines(record, request)
    if "scratch" in job:
        yield f"scratch={_quote(job['scratch'])}"
    if "image" in (container := job.get("container", {})):
        args = _words(container["args"]) if "args" in container else ["--nv"] if record.resources["gpus"] else []
        start = " ".join(map(_quote, [container.get("runtime", "apptainer"), "exec", *args]))
        yield f'container=({start} --bind "$profsweep_study" --bind "$profsweep_results" {_quote(container["image"])})'
    yield from (f"{words} \\" for words in _flags(record, request))


def _option_lines(record: Stored, request: Request) -> Iterator[str]:
    profiler, block = record.profiler, request.job[record.profiler]
    if profiler in ("torch", "nsys"):
        given = PROFILER_DEFAULTS[profiler] | (request.typed.get(profiler) or {})
        block = {key: value for key, value in given.items() if value is not None}
    if profiler == "nsys":
        ours = [key for key in ("executable", "operator_ranges", "record_shapes") if key in block]
        named = {key.replace("_", "-"): value for key, value in block.items() if key not in (*ours, "extra_args")}
        options = [f"--{key}={_text(value)}" for key, value in named.items()] + _joined(block.get("extra_args", []))
        yield from ["options=(", *map(_quote, options), *(f"{key}={_quote(block[key])}" for key in ours), ")"]
    elif profiler == "dlprof":
        named = {key: block[key] for key in ("mode", "delay", "duration", "nsys_opts", "force") if key in block}
        yield from ["options=(", f"--reports={_text(block['reports'])}"]
        yield from (f"--{key}={_quote(value)}" for key, value in named.items())
        yield from [*map(_quote, block["extra_args"]), '"${aggregation[@]}"']
        if "executable" in block:
            yield f"executable={_path(block['executable'])}"
        if "output_path" in block:
            yield f"copy_to={_path(block['output_path'])}/{record.run}"
        yield ")"
    else:
        ipus = {"ipus": record.resources.get("ipus", 1)} if profiler == "popvision" else {}
        pairs = {} if "collect" in block else ipus | block
        words = (f"{key}={_path(value) if key == 'python' else _quote(value)}" for key, value in pairs.items())
        yield f"options=({' '.join(words)})"


def _flags(record: Stored, request: Request) -> Iterator[str]:
    job, capture = request.job, request.job.get("capture", {})
    for flag in ("before", "after"):
        yield from (f"--{flag} {_quote(line)}" for line in job.get(flag, []))
    yield from (f"--secret {name}" for name in capture.get("secrets", []))
    yield from (f"--not-secret {name}" for name in capture.get("not_secrets", []))
    if "image" in (container := job.get("container", {})):
        yield f'"${{container[@]}}" {_quote(container.get("python", "python3"))} -I "$profsweep_runtime/capture"'

    steps = job.get("steps", {})
    steps = {steps: True} if isinstance(steps, str) else steps
    # The default window became `auto` with 0.2.0.
    is_left_to_auto = "steps.window" not in request.chosen and record.versions.get("profsweep") != "0.1.0"
    if steps.get("epoch"):
        yield f"--epoch --skip {steps.get('skip', 0)}"
    elif "duration" in steps:
        yield f"--delay {steps.get('delay', 0)} --duration {steps['duration']}"
    elif steps.get("auto") or is_left_to_auto:
        yield "--auto"
    else:
        yield f"--skip {steps.get('skip', 5)} --record {steps.get('record', 10)}"
    if "marker" in steps:
        yield f"--marker {_quote(steps['marker'])}"

    if "trace_ranks" in capture:
        yield f"--trace-ranks {_text(capture['trace_ranks'])}"
    switches = {"divert_checkpoints": "--real-checkpoints", "lines": "--no-lines", "inspect": "--no-inspection"}
    yield from (flag for key, flag in switches.items() if capture.get(key) is False)
    yield from (f"--apply {name}={_quote(value)}" for name, value in job.get("apply", {}).items())
    if "capture.sample_seconds" in request.chosen and "sample_seconds" in capture:
        yield f"--sample-seconds {capture['sample_seconds']}"
    if pattern := job[record.profiler].get("collect"):
        yield f"--collect={_quote(pattern)}"


def _text(value: Any) -> str:
    if isinstance(value, list):
        return ",".join(map(_text, value))
    if isinstance(value, bool):
        return str(value).lower()
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _quote(value: Any) -> str:
    """Two private characters enclose the name of a variable of the job."""
    pieces = re.split("\ue000(\\w+)\ue001", _text(value))
    words = (f'"${{{piece}}}"' if place % 2 else piece and shlex.quote(piece) for place, piece in enumerate(pieces))
    return "".join(words) or "''"


def _path(text: str) -> str:
    text = re.sub(r"^~(?=/|$)", "${HOME}", text)
    return _quote(re.sub(r"\$(\{)?([A-Za-z_]\w*)(?(1)\})", "\ue000\\2\ue001", text, flags=re.ASCII))


def _words(entries: list[str]) -> list[str]:
    """`--a=1 2` was one argument, and `--a 1` two."""
    is_several = re.compile(r"-[^\s=]*(\s|$)").match
    return [word for entry in filter(None, entries) for word in (shlex.split(entry) if is_several(entry) else [entry])]


def _joined(entries: list[str]) -> list[str]:
    options: list[str] = []
    for word in _words(entries):
        if word.startswith("-") or not options:
            options.append(word)
        else:
            options[-1] += f"={word}" if options[-1].startswith("--") else word
    return options
