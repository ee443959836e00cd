"""The #SBATCH lines of a script, as a study's `resources`."""

import math
import re
import shlex
from typing import Any

from profsweep.errors import ProfsweepError
from profsweep.results.notices import Notice, notice
from profsweep.study.jobs.allocation import OURS

Options = dict[str, str]
Notes = list[tuple[int, Notice]]
"""What the user is told, each with its line of the script, or 0."""

MINUTES = 20
_SHORT: dict[str, str] = dict(
    re.findall(
        r"(\w)=(\S+)",
        "A=account p=partition q=qos C=constraint N=nodes n=ntasks t=time c=cpus-per-task G=gpus J=job-name o=output "
        "e=error i=input D=chdir a=array d=dependency b=begin H=hold W=wait M=clusters",
    )
)
SHAPE = re.compile(r"nodes|ntasks(-per-(node|gpu))?|cpus-per-(task|gpu)|gpus(-per-(node|task))?|gres|mem(-per-[cg]pu)?")
_NAMES = ("account", "partition", "qos", "constraint")
# They serve a long job, or are ours to set.
_LEFT_OUT = re.compile(
    r"job-name|output|error|input|open-mode|mail-.*|comment|dependency|begin|deadline|time-min|hold|wait|parsable|wrap"
    r"|(no-)?requeue|signal|clusters?|test-only|get-user-env"
)
_MEGABYTES = {"K": 1 / 1024, "": 1, "M": 1, "G": 1024, "T": 1024**2}


def long_name(option: str) -> str:
    """Slurm takes any abbreviation that is not ambiguous."""
    if not option.startswith("--"):
        return _SHORT.get(option[1:], option)
    name = option[2:].replace("tasks-per-node", "ntasks-per-node") if option.startswith("--tasks") else option[2:]
    longer = [known[2:] for known in OURS if known.startswith(option)]
    return longer[0] if len(longer) == 1 else name


def read(text: str, name: str, notes: Notes) -> Options:
    """The options that sbatch would take, under their long names, without those that no capture should have."""
    options: Options = {}
    left_out, started = [], False
    for number, line in enumerate(text.split("\n"), 1):
        if not re.match(r"\s*#SBATCH\b", line):
            started |= bool(line.partition("#")[0].strip())
            continue
        if started or line[0] != "#":
            notes.append((number, notice("script_ignored_directive")))
            continue
        try:
            words = shlex.split(line.removeprefix("#SBATCH"), comments=True)
        except ValueError as error:
            raise ProfsweepError(f"{name}:{number}: has a quote that is never closed. Close it.") from error
        while words:
            word = words.pop(0)
            if not re.match(r"--?\w", word):
                fix = (
                    "Keep only the part that trains." if word in ("hetjob", "packjob") else "Write it as --name=value."
                )
                raise ProfsweepError(f"{name}:{number}: {word!a} is no option that a study can ask for. {fix}")
            option, _, value = word.partition("=") if word[1] == "-" else (word[:2], "", word[2:].lstrip("="))
            if not value and words and not words[0].startswith("-"):
                value = words.pop(0)
            if _LEFT_OUT.fullmatch(long_name(option)):
                left_out.append(f"--{long_name(option)}")
            else:
                options[long_name(option)] = value
    if left_out:
        notes.append((0, notice("script_options_left_out", options=list(dict.fromkeys(left_out)))))
    return options


def settings(options: Options, name: str, notes: Notes) -> tuple[dict[str, Any], int]:
    """`resources` and `slurm`, and the tasks that a plain srun would start on each node."""

    def number(option: str, pattern: str = r"(?:.*:)?([0-9]{1,9})(?:-[0-9]+)?") -> int:
        if not (found := re.fullmatch(pattern, options.get(option, "0"))):
            raise ProfsweepError(f"{name}: `--{option}={options[option]}` is not a number. Write the number itself.")
        return int(found[1])

    def megabytes(option: str) -> float:
        unit = options.get(option, "").upper().removesuffix("B").lstrip("0123456789")
        return number(option, "(?i)([0-9]{1,12})[KMGT]?B?") * _MEGABYTES[unit]

    gres = [entry.removeprefix("gres/") for entry in options.get("gres", "").split(",") if entry not in ("", "none")]
    gpu = next((entry for entry in gres if re.match("gpu(:|$)", entry)), "")
    options = {key: value for key, value in options.items() if key != "gres"}
    options |= {"gres": gpu[4:] if re.search(r":[0-9]+$", gpu) else f"{gpu[4:]}:1"} if gpu else {}
    style = next((style for style in ("gres", "gpus-per-node", "gpus-per-task", "gpus") if style in options), "")

    total, per_node = number("ntasks"), number("ntasks-per-node")
    nodes = number("nodes") or (math.ceil(total / per_node) if per_node else 0) or 1
    tasks = math.ceil(total / nodes) or per_node or 1
    gpus = math.ceil(number(style) * (tasks if style == "gpus-per-task" else 1) / (nodes if style == "gpus" else 1))
    tasks = number("ntasks-per-gpu") * gpus or tasks
    cpus = number("cpus-per-task") * tasks or number("cpus-per-gpu") * gpus or (tasks if tasks > 1 else None)
    memory = megabytes("mem") or megabytes("mem-per-gpu") * gpus or megabytes("mem-per-cpu") * (cpus or 1)
    resources: dict[str, Any] = {
        "nodes": nodes,
        "gpus": gpus,
        "cpus": cpus,  # None leaves it to Slurm, as the script does
        "mem_gb": (memory / 1024 if memory % 1024 else int(memory // 1024)) or None,
        "minutes": min(_minutes(options.get("time", "")) or MINUTES, MINUTES),
        **{key: options[key] for key in _NAMES if options.get(key)},
    }
    if gpu_type := options.get(style, "").rpartition(":")[0]:
        resources["gpu_type"] = gpu_type
    if options.get("exclusive") == "":
        resources["exclusive"] = True
    others = {key: value for key, value in options.items() if f"--{key}" not in OURS and key != "gres"}
    others = {key: value for key, value in others.items() if (key, value) != ("exclusive", "")}
    extra = [
        f"{key}{value}" if key[0] == "-" else f"--{key}={value}".removesuffix("=") for key, value in others.items()
    ]
    if extra := extra + [f"--gres={entry}" for entry in gres if entry != gpu]:
        resources["sbatch_args"] = extra

    if not gpus:
        notes.append((0, notice("script_without_gpu")))
    if "mem" in options and not memory:
        notes.append((0, notice("script_all_memory")))
    if "time" in options and _minutes(options["time"]) != resources["minutes"]:
        notes.append((0, notice("script_time_limit", minutes=MINUTES, asked=options["time"])))
    slurm = {"gpu_request": style} if style else {}
    slurm |= {"memory_request": "mem-per-gpu"} if "mem-per-gpu" in options else {}
    return {"resources": resources} | ({"slurm": slurm} if slurm else {}), tasks


def _minutes(limit: str) -> int:
    """0 for a limit of a day or more, or for none."""
    if not (found := re.fullmatch(r"(0+-)?([0-9]{1,9}(?::[0-9]{1,9}){0,2})", limit)):
        return 0
    parts = [int(part) for part in found[2].split(":")]
    units = (3600, 60, 1) if found[1] or len(parts) == 3 else (60, 1)
    return math.ceil(sum(part * unit for part, unit in zip(parts, units, strict=False)) / 60)
