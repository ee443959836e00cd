"""The digests by which a stored capture is known to be of today's settings."""

import re
from typing import Any

from profsweep import digests
from profsweep.study.jobs import kubernetes
from profsweep.study.jobs.script import Templates
from profsweep.study.settings import schema
from profsweep.study.settings.layers import Layer
from profsweep.study.settings.scalars import as_text

# Moving a study, or upgrading profsweep into another folder, changes no measurement. Nor does DLProf's key node.
_INCIDENTAL = re.compile(r"^(profsweep_(study|results|python)=|aggregation=\().*$", re.MULTILINE)


def of_script(script: str, manifest: str, settings: dict[str, Any], watched: str) -> str:
    return digests.of(_INCIDENTAL.sub("", script) + manifest + kubernetes.workdir(settings), watched)


def of_settings(resolved: dict[str, Any], layer: Layer, point: Any, own_templates: dict[str, str], watched: str) -> str:
    """Only what the user and the recipe wrote goes in, so that no release of profsweep changes it."""
    chosen = _chosen(resolved, layer, schema.config_schema(), "".join(own_templates.values()))
    return digests.of(chosen, {axis: as_text(value) for axis, value in point.items()}, own_templates, watched)


def as_first_release(templates: Templates, context: dict[str, Any], watched: str) -> str:
    """0.1.0 kept only `of_script`, so its runs are held against the script that its templates would give today."""
    if context["config"].get("steps") == "auto":  # which those templates would take for their own default
        return ""
    script = templates.render("job.sh.j2", context)
    return of_script(script, kubernetes.manifest(templates, context), context["config"], watched)


def _chosen(resolved: dict[str, Any], layer: Layer, part: schema.Schema, own_text: str) -> dict[str, Any]:
    chosen = {}
    for key, typed in layer.items():
        inner = part.get("properties", {}).get(key, {})
        if inner.get("x-not-captured") and key not in own_text:
            continue
        if isinstance(typed, dict):
            if within := _chosen(resolved[key], typed, inner, own_text):
                # One variable of `env` may use another, so their order counts.
                chosen[str(key)] = within if "properties" in inner else list(within.items())
        elif schema.origin(typed) != schema.BUILT_IN and (resolved[key] is not None or _has_default(inner)):
            chosen[str(key)] = resolved[key]
    return chosen


def _has_default(part: schema.Schema) -> bool:
    """Only then does a `null` say more than leaving the key out."""
    return "default" in part or bool(schema.defaults(part))
