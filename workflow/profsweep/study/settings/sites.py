"""Finds site recipes, and reads one together with those it extends."""

import os
import socket
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from profsweep import paths
from profsweep.errors import ProfsweepError
from profsweep.study.settings import schema, yamlfile
from profsweep.study.settings.layers import Layer, merge, without_unset
from profsweep.study.settings.limits import strictest
from profsweep.study.settings.scalars import Scalar, as_number

RECIPE_VERSION = 1
FALLBACK = "generic"
_ABOUT_ITSELF = ("version", "description", "confirmed", "extends", "hosts", "detect", "limits")


@dataclass(frozen=True)
class Site:
    name: str
    files: list[Path]
    """The recipe and those that it extends, the most basic first."""
    recipes: list[Layer]

    @property
    def layers(self) -> list[Layer]:
        """The settings that a study inherits."""
        return [{key: value for key, value in recipe.items() if key not in _ABOUT_ITSELF} for recipe in self.recipes]

    @property
    def limits(self) -> dict[str, Any]:
        return strictest(_about(recipe).get("limits", {}) for recipe in self.recipes)

    @property
    def about(self) -> dict[str, Any]:
        """The recipe's own description, host patterns and the like, which are not inherited."""
        return _about(self.recipes[-1])

    @property
    def merged(self) -> Layer:
        return merge(self.layers)


def search_path(study: Path) -> list[Path]:
    """The folders that may hold `sites/` and `templates/`, the first one winning."""
    user = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config") / "profsweep"
    admin = os.environ.get("PROFSWEEP_PATH", "").split(os.pathsep)
    return [study, user, *(Path(os.path.expanduser(folder)) for folder in admin if folder)]


def recipe_files(study: Path) -> list[Path]:
    """Every recipe within reach, in order of precedence. A name may occur more than once."""
    found = [path for folder in _folders(study) for path in sorted(folder.glob("[!.]*")) if _is_yaml(path.name)]
    return list(dict.fromkeys(found))


def load(study: Path, name: str | None = None) -> Site:
    return load_file(study, locate(study, name))


def locate(study: Path, name: str | None) -> Path:
    """The named site; without a name, $PROFSWEEP_SITE, else the one that claims this host, else the generic one."""
    if not name and (name := os.environ.get("PROFSWEEP_SITE")):
        name = Scalar(name, "$PROFSWEEP_SITE")
    return _locate(study, name, study, []) if name else _by_host(study)


def load_file(study: Path, path: Path) -> Site:
    files, recipes = [path], [read(path)]
    while (base := recipes[0].get(Scalar("extends"))) and not base.null:
        files.insert(0, _locate(study, base, files[0].parent, files))
        recipes.insert(0, read(files[0]))
    return Site(path.stem, files, recipes)


def read(path: Path) -> Layer:
    raw = yamlfile.load(path)
    # The version is looked at first: a newer recipe's new keys are no mistake.
    version = next((value for key, value in raw.items() if key.lower() == "version"), None)
    if version is None or getattr(version, "null", False):
        raise ProfsweepError(f"{yamlfile.shown(path)}: `version` is missing. Add `version: {RECIPE_VERSION}`.")
    if (as_number(str(version).strip()) or 0) > RECIPE_VERSION:
        raise ProfsweepError(
            f"{version.origin}: this recipe is version {version}, and this profsweep reads up to {RECIPE_VERSION}. "
            "Upgrade profsweep."
        )
    recipe: Layer = schema.tidy(raw, schema.recipe_schema())
    schema.resolve(recipe, schema.recipe_schema())
    return recipe


def _folders(study: Path) -> list[Path]:
    return [folder / "sites" for folder in [*search_path(study), paths.ENVS]]


def _is_yaml(name: str) -> bool:
    return name.lower().endswith((".yaml", ".yml"))


def _about(recipe: Layer) -> dict[str, Any]:
    own = {key: recipe[key] for key in recipe if key in _ABOUT_ITSELF}
    about: dict[str, Any] = without_unset(schema.resolve(own, schema.recipe_schema()))
    return about


def _locate(study: Path, name: str, beside: Path, taken: list[Path]) -> Path:
    """A recipe may extend one of its own name further down the search path, so those in `taken` are passed over."""
    where = f"{schema.origin(name)}: " if schema.origin(name) else ""
    if "/" in name or _is_yaml(name):
        matches = [path for path in [beside / os.path.expanduser(name)] if path.is_file()]
        fix = f"Paths start at {beside}."
    else:
        known = recipe_files(study)
        matches = [path for path in known if path.stem.lower() == name.lower()]
        fix = schema.suggest(name, dict.fromkeys(path.stem for path in known))
        fix += f" Your own recipes go in: {', '.join(map(str, _folders(study)[:-1]))}."
    if not matches:
        raise ProfsweepError(f"{where}there is no site recipe `{name}`. {fix}")
    for path in matches:
        if not any(path.samefile(other) for other in taken):
            return path
    raise ProfsweepError(f"{where}recipe `{name}` extends itself, directly or through others. Break the circle.")


def _by_host(study: Path) -> Path:
    names = {socket.gethostname().lower(), socket.getfqdn().lower()}
    site = next((path.stem for path in recipe_files(study) if _claims(path, names)), FALLBACK)
    return _locate(study, site, study, [])


def _claims(path: Path, host_names: set[str]) -> bool:
    """Only these two keys are checked, so that a mistake in another site's recipe stops nobody."""
    try:
        raw = {key: value for key, value in yamlfile.load(path).items() if key.lower() in ("hosts", "detect")}
        about = _about(schema.tidy(raw, schema.recipe_schema()))
    except ProfsweepError as error:
        raise ProfsweepError(f"{error} (Read while looking for this host's recipe; `site:` skips that.)") from error
    signs = about.get("detect", {})
    return (
        any(fnmatch(name, pattern.lower()) for pattern in about.get("hosts", []) for name in host_names)
        or any(os.environ.get(name) == value for name, value in signs.get("env", {}).items())
        or any(map(os.path.exists, signs.get("paths", [])))
    )
