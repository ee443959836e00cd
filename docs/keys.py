"""Writes keys.md from the titles in study/schemas: `make docs`."""

from itertools import groupby
from pathlib import Path

from profsweep.study.settings import schema

HEAD = """\
# Keys

<!-- Written by `make docs` from workflow/profsweep/study/schemas. -->

The keys of [config.yaml](config.md) and of [site recipes](clusters.md). A recipe can set all but {config_only}.
"""
# Blocks that hold other keys again, which their titles name.
REPEATED = {"per_profiler"}


def code(value):
    if isinstance(value, list):
        return f"`[{', '.join(value)}]`"
    return f"`{str(value).lower()}`"


def described(key):
    choices = key.get("items", key).get("enum", ())
    listed = f": {', '.join(map(code, choices))}" if choices else ""
    return code(key["default"]) if "default" in key else "", key["title"] + listed


def table(keys):
    """Neighbours that mean the same share a row."""
    rows = groupby(keys, lambda name: described(keys[name]))
    lines = [f"|{', '.join(map(code, names))}|{default}|{meaning}|" for (default, meaning), names in rows]
    return "\n".join(["|Key|Default|Meaning|", "|---|---|---|", *lines, ""])


def sections(heading, keys):
    blocks = {name: key for name, key in keys.items() if "properties" in key and name not in REPEATED}
    yield f"## {heading}\n\n{table({name: key for name, key in keys.items() if name not in blocks})}"
    for name, block in blocks.items():
        if block["properties"]:
            yield f"### {name}\n\n{block['title']}.\n\n{table(block['properties'])}"


def page():
    config = schema.config_schema()["properties"]
    recipe = schema.recipe_schema()["properties"]
    head = HEAD.format(config_only=", ".join(code(name) for name in config if name not in recipe))
    own = {name: key for name, key in recipe.items() if name not in config}
    return "\n".join([head, *sections("Studies", config), *sections("Only in recipes", own)])


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(page())
