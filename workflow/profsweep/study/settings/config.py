"""Reads a study: its config, its site and what the command line adds."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from profsweep.errors import ProfsweepError
from profsweep.study.settings import schema, sites, sweep, yamlfile
from profsweep.study.settings.layers import Layer, merge, without_unset
from profsweep.study.settings.scalars import Scalar, as_scalars

FILE = "config.yaml"
COMMAND_LINE = "command line"
# A recipe's values for these would make the job another than the script's own.
_DECIDED_BY_A_SCRIPT = ("resources", "modules", "module_purge", "setup", "env", "launcher", "container")


@dataclass(frozen=True)
class Study:
    folder: Path
    source: str
    """What error messages call the config."""
    site: sites.Site
    layers: list[Layer]
    settings: dict[str, Any]
    """All layers merged. Values that are templates are not filled in."""
    sweep: sweep.Sweep

    @property
    def config(self) -> str:
        """What `-c` takes to name this study. Empty if it has no config."""
        if self.source == COMMAND_LINE:
            return ""
        is_below_folder = Path(self.source).resolve() == self.folder / "config" / FILE
        return yamlfile.shown(self.folder) if is_below_folder else self.source

    @property
    def names_profilers(self) -> bool:
        named = merge(self.layers[1:]).get(Scalar("profilers"))
        return isinstance(named, list)

    @property
    def max_queued(self) -> int:
        wanted: int = self.settings.get("slurm", {}).get("max_queued", sweep.MAX_RUNS)
        return min(wanted, self.site.limits.get("max_queued", wanted))


def locate(study: Path) -> Path:
    """The config of a study that is named by its folder or by the file."""
    if study.is_file():
        return study
    for name in (FILE, "config.yml", f"config/{FILE}"):
        if (study / name).is_file():
            return study / name
    raise ProfsweepError(
        f"There is no {FILE} in {study.absolute()}. Make a study with `profsweep init DIR`, "
        "or profile one command with `profsweep run -- COMMAND`."
    )


def load(folder: Path, file: Path | None, overrides: Mapping[Any, Any] | None = None) -> Study:
    folder = folder.resolve()
    source = yamlfile.shown(file) if file else COMMAND_LINE
    own = [yamlfile.load(file) if file else {}, as_scalars(dict(overrides or {}), COMMAND_LINE)]
    own = [schema.tidy(layer, schema.config_schema()) for layer in own]
    for layer in own:
        schema.resolve(layer, schema.config_schema())

    if (elsewhere := merge(own).get(Scalar("folder"))) and not elsewhere.null:
        folder = (folder / elsewhere).resolve()
        if not folder.is_dir():
            raise ProfsweepError(f"{elsewhere.origin}: `folder` is {folder}, which is no folder.")
    name = merge(own).get(Scalar("site"))
    site = sites.load(folder, None if name is None or name.null else name)
    own = _with_one_program(*own)
    has_script = "script" in without_unset(schema.resolve(merge(own), schema.config_schema()))
    base = [schema.defaults(schema.config_schema()), *(map(_for_script, site.layers) if has_script else site.layers)]
    settings = without_unset(schema.resolve(merge([*base, *own]), schema.config_schema()))
    _check_program(settings, source)
    for key in ("profilers", "repeats"):
        settings.setdefault(key, schema.config_schema()["properties"][key]["default"])

    expanded = sweep.expand(settings)
    axes = list(dict.fromkeys(axis for point in expanded.points for axis in point))
    for axis in settings.get("compare_within", []):
        if axis.partition(".")[0] not in axes:
            raise ProfsweepError(
                f"{source}: `compare_within` names `{axis}`, which is not swept. {schema.suggest(axis, axes)}"
            )
    if (count := len(expanded.points) * len(settings["profilers"]) * settings["repeats"]) > sweep.MAX_RUNS:
        raise ProfsweepError(
            f"{source}: `sweep`, `profilers` and `repeats` give {count:,} runs; the limit is {sweep.MAX_RUNS:,}. "
            "Split it into several studies."
        )
    return Study(folder, source, site, [*base, *own], settings, expanded)


def _with_one_program(config: Layer, command_line: Layer) -> list[Layer]:
    """A command on the command line replaces the config's script, and the other way round."""
    if {"command", "script"} & set(command_line):
        replaced = {"command", "script"} | ({"submit_dir"} if "command" in command_line else set())
        config = {key: value for key, value in config.items() if key not in replaced}
    return [config, command_line]


def _for_script(recipe: Layer) -> Layer:
    return {key: value for key, value in recipe.items() if key not in _DECIDED_BY_A_SCRIPT}


def _check_program(settings: dict[str, Any], source: str) -> None:
    if "script" not in settings:
        if "command" not in settings:
            raise ProfsweepError(
                f"{source}: `command` is missing. Add a line such as `command: python train.py`, or a `script`."
            )
        return
    if "command" in settings:
        raise ProfsweepError(f"{source}: has both `script` and `command`. Keep one.")
    for key in ("launcher", "container", "kubernetes"):
        if settings.get(key, "auto") != "auto":
            raise ProfsweepError(f"{source}: `{key}` does not go with `script`, which starts its program itself.")
    if settings.get("capture", {}).get("divert_checkpoints") is False:
        raise ProfsweepError(
            f"{source}: a `script` runs only in the sandbox. Remove `capture.divert_checkpoints`, and list what it may "
            "write for real in `capture.writable`."
        )


def parse_assignments(assignments: Iterable[str]) -> Layer:
    """`resources.gpus=2` and `sweep.lr=[1e-4,1e-3]`, as settings."""
    layers = []
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not (equals and key):
            raise ProfsweepError(f"{COMMAND_LINE}: `{assignment}` must be KEY=VALUE, as in resources.gpus=2.")
        structured = text in ("null", "~") or (text.startswith(("[", "{")) and not text.startswith(("{{", "{%")))
        value: Any = yamlfile.parse(text, COMMAND_LINE, numbered=False) if structured else Scalar(text, COMMAND_LINE)
        for part in reversed(key.split(".")):
            value = {Scalar(part, COMMAND_LINE): value}
        layers.append(value)
    return merge(layers)
