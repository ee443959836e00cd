"""Which settings have a say in a capture, the value that each has, and which of them the user or the recipe chose."""

from collections.abc import Iterator, Mapping
from typing import Any

from profsweep.probe.job import USUAL_RECORD, USUAL_SKIP, Capture
from profsweep.study.jobs import allocation, kubernetes
from profsweep.study.settings import schema
from profsweep.study.settings.layers import Layer, without_unset

# What leaving a key out means, where its schema has no default. Writing that out then changes nothing.
_UNLESS_SET: dict[str, Any] = {
    **{key: [] for key in ("modules", "module_paths", "setup", "env", "before", "after")},
    **dict.fromkeys(["login_shell", "module_purge", "resources.exclusive"], False),
    **{f"capture.{key}": value for key, value in vars(Capture()).items()},
    "container.runtime": "apptainer",
    "container.python": "python3",
    "kubernetes.python": "python3",
    "kubernetes.shm_gb": 10,
    "steps.window": "auto",
}
_UNLESS_SET_IN_WINDOW: dict[str, dict[str, Any]] = {
    "steps": {"steps.skip": USUAL_SKIP, "steps.record": USUAL_RECORD},
    "epoch": {"steps.skip": 0},
    "seconds": {"steps.delay": 0},
}
# `resources` may leave these to the blocks of `slurm`, of which only one applies to a job.
_OF_THE_QUEUE = ("account", "partition", "qos", "constraint", "sbatch_args")
# Each of these keys of `slurm` counts only in a job that has such devices.
_ASKS_FOR = {"gpu_request": "gpus", "memory_request": "gpus", "ipu_gres": "ipus"}


def typed(resolved: Mapping[str, Any], layer: Layer, own_templates: str = "") -> dict[str, Any]:
    """What the user and the recipe set. A key that has no say in a capture counts if an own template names it."""

    def within(values: Mapping[str, Any], given: Layer, part: schema.Schema) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in given.items():
            inner = part.get("properties", {}).get(key, {})
            if inner.get("x-not-captured") and key not in own_templates:
                continue
            if isinstance(value, dict):
                if block := within(values[key], value, inner):
                    found[str(key)] = block
            elif schema.origin(value) != schema.BUILT_IN and (values[key] is not None or _has_default(inner)):
                found[str(key)] = values[key]
        return found

    return within(resolved, layer, schema.config_schema())


def in_force(resolved: Mapping[str, Any], resources: Mapping[str, Any], launcher: str) -> dict[str, Any]:
    """By dotted name. `resources` and `launcher` are those of the job, which the command may have had a say in."""
    slurm = without_unset(resolved.get("slurm") or {})
    settings = dict(resolved) | {
        "resources": allocation.with_queue((resolved.get("resources") or {}) | dict(resources), slurm),
        "slurm": {key: slurm.get(key) for key, devices in _ASKS_FOR.items() if resources.get(devices)},
        "launcher": launcher if resolved.get("launcher") in ("auto", None) else resolved["launcher"],
    }
    if resolved.get("kubernetes"):
        settings |= kubernetes.with_python(resolved, "python")
    values = _UNLESS_SET | dict(_by_name(without_unset(settings)))
    return _UNLESS_SET_IN_WINDOW.get(values["steps.window"], {}) | values


def chosen(resolved: Mapping[str, Any], layer: Layer, values: Mapping[str, Any]) -> list[str]:
    """`values` are those in force. A key that was set to `null` is chosen too, though it has no value."""
    given = typed(resolved, layer)
    if given.get("launcher") == "auto":
        del given["launcher"]
    if isinstance(given.get("slurm"), dict):
        given["slurm"] = {key: value for key, value in given["slurm"].items() if key in _ASKS_FOR}
    queue = [name for key in _OF_THE_QUEUE if values.get(name := f"resources.{key}")]
    return sorted({*dict(_by_name(given)), *queue})


def _has_default(part: schema.Schema) -> bool:
    """Only then does a `null` say more than leaving the key out."""
    return "default" in part or bool(schema.defaults(part))


def _by_name(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        part = schema.config_schema()["properties"][key]
        if part.get("x-not-captured"):
            continue
        if key == "env":  # one variable may use another, so their order counts
            yield key, [[name, text] for name, text in value.items() if text is not None]
        elif key == "apply" and value:  # `false` leaves the program as it is
            yield from ((f"apply.{name}", None if item is False else item) for name, item in value.items())
        elif key == "steps":
            yield from ((f"steps.{name}", item) for name, item in _window(value or {}).items())
        elif isinstance(value, dict):
            counted = (name for name in value if not part["properties"][name].get("x-not-captured"))
            yield from ((f"{key}.{name}", value[name]) for name in counted)
        elif value is None and "properties" in part:  # a whole block is unset, and so are its defaults
            yield from ((f"{key}.{name}", None) for name in schema.defaults(part))
        else:
            yield key, value


def _window(steps: str | Mapping[str, Any]) -> dict[str, Any]:
    """`steps` with its kind spelled out, if it names one."""
    if isinstance(steps, str):
        return {"window": steps}
    keys = {key: value for key, value in steps.items() if value is not None and key != "epoch"}
    if steps.get("epoch"):
        return keys | {"window": "epoch"}
    if "duration" in keys:
        return keys | {"window": "seconds"}
    return keys | {"window": "steps"} if keys.keys() & {"skip", "record"} else keys
