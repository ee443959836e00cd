"""Holds a run to its site's `limits`."""

from collections.abc import Iterable
from typing import Any

from profsweep.errors import ProfsweepError
from profsweep.study.commands.options import joined_options, option_parts
from profsweep.study.settings.scalars import as_text


def strictest(all_limits: Iterable[dict[str, Any]]) -> dict[str, Any]:
    """Several recipes' limits as one, so that extending a recipe cannot lift any."""
    combined: dict[str, Any] = {}
    for limits in all_limits:
        for key, value in limits.items():
            earlier = combined.get(key, value)
            if key == "forbidden_options":
                combined[key] = list(dict.fromkeys(earlier + value))
            elif key == "profilers":
                combined[key] = [name for name in earlier if name in value]
            else:
                combined[key] = min(earlier, value)
    return combined


def check(limits: dict[str, Any], site: str, resources: dict[str, Any], options: list[str], profiler: str) -> None:
    """`options` are those of sbatch and of the profiler."""
    if profiler not in (offered := limits.get("profilers", [profiler])):
        raise ProfsweepError(
            f"Site {site} does not offer profiler `{profiler}`. Set `profilers` to some of: {', '.join(offered)}."
        )
    for key, amount in resources.items():
        if key in limits and amount > limits[key]:
            raise ProfsweepError(f"`resources.{key}` is {amount}, but site {site} allows at most {limits[key]}.")
    for forbidden in limits.get("forbidden_options", []):
        for option in options:
            if _covers(forbidden, option):
                raise ProfsweepError(f"Site {site} forbids the option `{option}`. Remove the setting that gives it.")


def profiler_options(block: dict[str, Any]) -> list[str]:
    """A profiler's block as options: `cuda_memory_usage: true` is `--cuda-memory-usage=true`."""
    named = [
        f"--{key.replace('_', '-')}={','.join(map(as_text, value if isinstance(value, list) else [value]))}"
        for key, value in block.items()
        if key != "extra_args"
    ]
    return named + joined_options(block.get("extra_args", []))


def _covers(forbidden: str, option: str) -> bool:
    (name, value), (banned, banned_value) = option_parts(option), option_parts(joined_options([forbidden])[0])
    if banned_value:
        return name == banned and banned_value in value.split(",")
    return name == banned and value not in ("false", "none")
