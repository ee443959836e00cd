"""How built-in defaults, recipes, the config and the command line combine."""

from collections.abc import Iterable
from typing import Any

from profsweep.study.settings.scalars import Scalar

Layer = dict[Scalar, Any]

_APPENDED = frozenset({"modules", "module_paths", "setup", "before", "after", "forbidden_options"})


def merge(layers: Iterable[Layer]) -> Layer:
    """Later wins. Maps merge, set-up lists append, other lists replace. A `null` stays, to mean unset."""
    merged: Layer = {}
    for layer in layers:
        for key, value in layer.items():
            earlier = merged.get(key)
            if isinstance(value, dict) and isinstance(earlier, dict):
                # An axis may have the name of a list that appends.
                value = earlier | value if key == "sweep" else merge([earlier, value])
            elif key in _APPENDED and isinstance(value, list) and isinstance(earlier, list):
                value = earlier + value
            merged[key] = value
    return merged


def for_profiler(layers: Iterable[Layer], profiler: str) -> Layer:
    """Merge, with each layer's `per_profiler` block right after that layer, so a site's still precedes the user's."""
    expanded: list[Layer] = []
    extras: list[Layer] = []
    for layer in layers:
        expanded.append({key: value for key, value in layer.items() if key != "per_profiler"})
        blocks = layer.get(Scalar("per_profiler"), {})
        block = blocks.get(profiler, {}) if isinstance(blocks, dict) else None
        if isinstance(block, dict):
            extras.append(block)
            expanded.append(block)
        else:
            expanded = [part for part in expanded if not any(part is extra for extra in extras)]
    return merge(expanded)


def without_unset(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_unset(item) for key, item in value.items() if item is not None}
    return value
