"""The public surface, a name on each line. `python -m tests.released.surface` prints it, to record a release."""

import dataclasses
import inspect
import re
import tempfile
from pathlib import Path

import click

import profsweep
from profsweep import paths
from profsweep.analysis.compare.explain import Moved
from profsweep.analysis.compare.setting import Compared
from profsweep.cli.main import main
from profsweep.results import columns
from profsweep.results.record import StudyRecord
from profsweep.study import plan
from profsweep.study.jobs import script
from profsweep.study.settings import config, schema


def surface():
    return {*_python(), *_commands(), *_keys(), *_frames(), *_templates(), *_columns()}


def _python():
    for name in profsweep.__all__:
        yield f"name {name}"
        if inspect.isfunction(thing := getattr(profsweep, name)):
            for place, given in enumerate(inspect.signature(thing).parameters.values()):
                if given.kind != given.KEYWORD_ONLY:
                    yield f"argument {name} {place}"
                if given.kind != given.POSITIONAL_ONLY:
                    yield f"argument {name} {given.name}" + f" at {place}" * (given.kind != given.KEYWORD_ONLY)
                if given.default is not given.empty:
                    yield f"default {name} {given.name}={given.default!r}"
    for kind in (profsweep.Collected, profsweep.Comparison, Compared, Moved):
        yield from (f"member {kind.__name__}.{name}" for name in _members(kind))


def _members(kind):
    names = {*dir(kind), *(field.name for field in dataclasses.fields(kind))}
    return [name for name in names if not name.startswith("_")]


def _commands():
    context = click.Context(main)
    for name in main.list_commands(context):
        for option in main.get_command(context, name).params:
            words = option.opts + option.secondary_opts if isinstance(option, click.Option) else [option.name.upper()]
            yield from (f"command {name} {word}" for word in words)


def _keys():
    def walk(part, path):
        yield path
        yield from (f"{path}={value}" for value in part.get("enum", ()))
        for key, inner in part.get("properties", {}).items():
            yield from walk(inner, f"{path}.{key}")
        if "items" in part:
            yield from walk(part["items"], path)

    yield from (f"key {path}" for path in walk(schema.config_schema(), "config"))
    for key, part in schema.recipe_schema()["properties"].items():
        shared = key in schema.config_schema()["properties"]
        yield from (f"key {path}" for path in walk({} if shared else part, f"recipe.{key}"))
    yield from (f"site {path.stem}" for path in paths.ENVS.glob("sites/*.yaml"))
    yield from (f"example {path.parent.name}" for path in paths.EXAMPLES.glob("*/config.yaml"))


def _frames():
    with tempfile.TemporaryDirectory() as folder:
        StudyRecord("empty", []).save(Path(folder))
        frames = {
            "plan": profsweep.plan(command="true", out=folder),
            "doctor": profsweep.doctor(command="true", out=folder, slurm=False, quiet=True),
            "status": profsweep.status(folder),
            "sites": profsweep.sites(),
            "site": profsweep.sites("generic"),
        }
    yield from (f"frame {name}.{column}" for name, frame in frames.items() for column in frame)


def _templates():
    for path in [*paths.TEMPLATES.glob("*.j2"), *paths.TEMPLATES.glob("profilers/*.j2")]:
        yield f"template {(name := path.relative_to(paths.TEMPLATES))}"
        yield from (f"template {name} block {block}" for block in re.findall(r"{% block (\w+)", path.read_text()))
    study = config.load(Path(), None, {"command": "true"})
    context = plan.template_context(study, plan.fill_in(study)[0], "run", Path())
    yield from (f"variable {name}" for name in context)
    yield from (f"variable {name}.{member}" for name in ("layout", "allocation") for member in _members(context[name]))
    filters = script.Templates(Path())._jinja.filters.keys() - script.jinja2.Environment().filters.keys()
    yield from (f"filter {name}" for name in filters)


def _columns():
    tables = [table for table, entry in columns.source().items() if "row" in entry]
    return [f"column {table}.{name}" for table in tables for name in columns.of(table)]


if __name__ == "__main__":
    print(*sorted(surface()), sep="\n")
