"""`sites`: the recipes within reach, and what one of them amounts to."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from profsweep.errors import ProfsweepError
from profsweep.study.settings import config, schema, yamlfile
from profsweep.study.settings import sites as recipes
from profsweep.study.settings.layers import merge
from profsweep.study.settings.scalars import Scalar, as_text


def sites(name: str | os.PathLike[str] | None = None, *, study: str | os.PathLike[str] = ".") -> pd.DataFrame:
    """Without a name, a row per recipe that `study` can use, in order of precedence.

    The columns are `site`, `selected` (the study would use it), `confirmed`, `description`, `file`, and `problem`:
    why it cannot be read, or which file hides it.

    With a recipe's name or path, a row per value once it is merged with the built-in defaults and the recipes that it
    extends: `key`, `value` as typed, and `origin`.
    """
    place = Path(study)
    if not place.exists():
        raise ProfsweepError(f"There is no study {place}.")
    folder = (place if place.is_dir() else place.parent).resolve()
    if name is None:
        columns = ["site", "selected", "confirmed", "description", "file", "problem"]
        return pd.DataFrame(_listing(folder, _selected(place, folder)), columns=columns)
    return pd.DataFrame(_values(recipes.load(folder, os.fspath(name))), columns=["key", "value", "origin"])


def _selected(place: Path, folder: Path) -> Path | None:
    try:
        own = yamlfile.load(config.locate(place))
    except ProfsweepError:
        own = {}
    name = next((value for key, value in own.items() if key.lower() == "site"), None)
    try:
        return recipes.locate(folder, name if isinstance(name, Scalar) and not name.null else None)
    except ProfsweepError:
        return None  # the list is what helps with a wrong name or a broken file


def _listing(folder: Path, selected: Path | None) -> Iterator[dict[str, Any]]:
    first: dict[str, Path] = {}
    for path in dict.fromkeys([*recipes.recipe_files(folder), *filter(None, [selected])]):
        winner = first.setdefault(path.stem.lower(), path)
        problem = f"Hidden by {winner}." if path not in (winner, selected) else ""
        try:
            about = recipes.load_file(folder, path).about
            if problem and path in recipes.load_file(folder, winner).files:
                problem = f"Extended by {winner}."
        except ProfsweepError as error:
            about, problem = {}, problem or str(error)
        yield {
            "site": path.stem,
            "selected": path == selected,
            "confirmed": about.get("confirmed"),
            "description": about.get("description", ""),
            "file": str(path),
            "problem": problem,
        }


def _values(site: recipes.Site) -> Iterator[tuple[str, str, str]]:
    own = {key: value for key, value in site.recipes[-1].items() if key in site.about and key != "limits"}
    yield from _leaves(own, "")
    limits = [recipe.get(Scalar("limits")) for recipe in site.recipes]
    for key, value in site.limits.items():
        typed = [part[key] for part in limits if isinstance(part, dict) and key in part]
        candidates = [item for entry in typed for item in (entry if isinstance(entry, list) else [entry])]
        for item in value if isinstance(value, list) else [value]:
            source = next(found for found in candidates if _same(found, item))
            yield f"limits.{key}", str(source), source.origin
    defaults = schema.defaults(schema.recipe_schema())
    yield from _leaves(merge([defaults, *site.layers]), "")


def _same(typed: Scalar, value: Any) -> bool:
    return not typed.null and (typed.lower() == value.lower() if isinstance(value, str) else float(typed) == value)


def _leaves(value: Any, key: str) -> Iterator[tuple[str, str, str]]:
    """A list is one row, or a row per item where several files add to it or its items are lines of code."""
    if isinstance(value, dict):
        for name, item in value.items():
            if item == []:
                yield f"{key}.{name}".lstrip("."), "[]", name.origin
            yield from _leaves(item, f"{key}.{name}".lstrip("."))
    elif isinstance(value, list) and (len({item.origin for item in value}) != 1 or " " in "".join(value)):
        for item in value:
            yield from _leaves(item, key)
    else:
        yield key, "null" if getattr(value, "null", False) else as_text(value), schema.origin(value)
