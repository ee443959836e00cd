"""Turns a study into its runs, each with its job script. Writes nothing."""

import os
import re
import sys
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from profsweep import digests
from profsweep.errors import ProfsweepError
from profsweep.results.layout import Results
from profsweep.results.record import RunRecord, StudyRecord
from profsweep.study import allocation, dlprof, graphcore, keys, kubernetes, launch, limits, schema, sweep
from profsweep.study.allocation import Allocation
from profsweep.study.config import Study
from profsweep.study.launch import Layout, lay_out
from profsweep.study.layers import Layer, for_profiler, merge, without_unset
from profsweep.study.scalars import Scalar, as_scalars, for_template
from profsweep.study.script import FIRST_RELEASE, Templates
from profsweep.study.spec import Plan, RunSpec
from profsweep.study.values import Values
from profsweep.study.watch import Watcher

_STUDY_WIDE = ("site", "sweep", "include", "exclude", "compare_within", "repeats", "profilers")
_USED_BY_THE_CONTROLLER = ("resources", "slurm", "watch", "analysis")


@dataclass(frozen=True)
class Setting:
    """One point under one profiler, with every template filled in."""

    point: sweep.Point
    profiler: str
    layout: Layout
    settings: dict[str, Any]
    allocation: Allocation
    analysis_allocation: Allocation
    layer: Layer
    """The settings as they were typed."""
    resolved: dict[str, Any]
    """The same, filled in and not yet adapted to the profiler."""


def make(study: Study, results: Path, label: str = "") -> Plan:
    if label and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}", label):
        raise ProfsweepError(f"The label `{label}` must be up to 40 letters, digits, dots, dashes or underscores.")
    results = results.resolve()
    templates = Templates(study.folder), Templates(study.folder, FIRST_RELEASE)
    watcher = Watcher(study.folder, results)
    settings = fill_in(study)
    # Repeats go round the whole sweep, so that a slow hour on the cluster does not fall on one point alone.
    runs = [
        _run(study, setting, repeat, label, results, templates, watcher)
        for repeat in range(1, study.settings["repeats"] + 1)
        for setting in settings
    ]
    for name, count in Counter(run.name for run in runs).items():
        if count > 1:
            raise ProfsweepError(f"{study.source}: two runs would be named {name}. Rename an axis of `sweep`.")

    axes = list(dict.fromkeys(axis for run in runs for axis in run.record.params))
    within = study.settings.get("compare_within", [])
    record = StudyRecord(
        name=study.folder.name,
        runs=[run.name for index in range(len(settings)) for run in runs[index :: len(settings)]],
        axes=axes,
        compare_within=[axis for axis in axes if axis in within or axis.partition(".")[0] in within],
        command=study.settings["command"],
        site=study.site.name,
    )
    warnings = [f"{study.source}: `watch` pattern {pattern} matches no file." for pattern in watcher.unmatched]
    return Plan(
        folder=study.folder,
        results=results,
        study=record,
        runs=runs,
        label=label,
        max_queued=study.max_queued,
        command_suffix=study.settings.get("slurm", {}).get("command_suffix", ""),
        warnings=study.sweep.warnings + warnings,
        max_minutes=study.site.limits.get("minutes", 0),
    )


def fill_in(study: Study) -> list[Setting]:
    merged = {profiler: _layer(study, profiler) for profiler in study.settings["profilers"]}
    site_limits = study.site.limits
    return [
        _setting(study, point, profiler, layer, site_limits)
        for point in study.sweep.points
        for profiler, layer in merged.items()
    ]


def template_context(study: Study, setting: Setting, run: str, results: Path) -> dict[str, Any]:
    """The variables of the job script's templates."""
    return {
        "run": run,
        "profiler": setting.profiler,
        "site": study.site.name,
        "params": for_template(setting.point),
        "config": setting.settings,
        "layout": setting.layout,
        "allocation": setting.allocation,
        "study_dir": str(study.folder),
        "results_dir": str(results),
        "runtime_dir": os.path.relpath(Results(results).runtime, results),
        "python": sys.executable,
        **kubernetes.pod_context(setting.settings),
    }


def _layer(study: Study, profiler: str) -> Layer:
    *base, config, command_line = study.layers
    # Sweeping `gpus` or `nodes` means the resource, unless the config works the resource out from it.
    swept = [key for key in ("nodes", "gpus") if all(key in point for point in study.sweep.points)]
    typed = merge([config, command_line]).get(Scalar("resources"))
    own = [key for key in swept if isinstance(typed, dict) and schema.is_template(typed.get(key))]
    implied = {"resources": {key: f"{{{{ {key} }}}}" for key in swept if key not in own}}
    named = [as_scalars(implied, f"{study.source}: sweep")] if swept else []
    merged = for_profiler([*base, config, command_line, *named], profiler)
    others = set(schema.profilers()) - {profiler}
    return {key: value for key, value in merged.items() if key not in _STUDY_WIDE and key not in others}


def _setting(study: Study, point: sweep.Point, profiler: str, layer: Layer, site_limits: dict[str, Any]) -> Setting:
    values = Values(point)

    def resolve(part: dict[Any, Any]) -> dict[str, Any]:
        here = {key: value for key, value in part.items() if key in _USED_BY_THE_CONTROLLER}
        in_job = {key: value for key, value in part.items() if key not in here}
        known = schema.resolve(here, schema.config_schema(), values.render_here)
        return known | schema.resolve(in_job, schema.config_schema(), values.render)

    # Each of these may use those before it, and everything else may use them all.
    typed = layer[Scalar("resources")] if isinstance(layer[Scalar("resources")], dict) else {}
    shape: dict[str, Any] = {"nodes": 1, "gpus": 0}
    typed = graphcore.without_default_gpu(typed)
    for key in ("nodes", "gpus", "ipus", "tasks_per_node"):
        if part := {name: value for name, value in typed.items() if name == key}:
            shape |= without_unset(resolve({Scalar("resources"): part})["resources"])
        values.add(**({key: shape[key]} if key in shape else {}))
    launcher = resolve({key: value for key, value in layer.items() if key == "launcher"}).get("launcher") or "auto"
    layout = lay_out(launcher, layer[Scalar("command")], shape)
    values.add(ranks=layout.ranks)

    resolved = resolve(layer)
    resources = (resolved["resources"] or {}) | shape
    resources["minutes"] = resources.get("minutes") or 20
    settings = without_unset(resolved | {"resources": resources})
    settings.setdefault(profiler, {})
    slurm = settings.get("slurm", {})
    try:
        settings, layout = graphcore.adapt(settings, layout)
        settings = kubernetes.adapt(settings, layout)
        request = allocation.request(resources, slurm, layout)
        for_nsys = dlprof.settle(settings) if profiler == "dlprof" else []
        options = request.options + limits.profiler_options(settings[profiler]) + for_nsys
        limits.check(site_limits, study.site.name, settings["resources"], options, profiler)
        launch.check(settings, layout, limits.profiler_options(settings[profiler]))
    except ProfsweepError as error:
        raise ProfsweepError(f"{study.source}: {error}") from error
    return Setting(
        point, profiler, layout, settings, request, allocation.for_analysis(resources, slurm), layer, resolved
    )


def _run(
    study: Study,
    setting: Setting,
    repeat: int,
    label: str,
    results: Path,
    templates: Sequence[Templates],
    watcher: Watcher,
) -> RunSpec:
    settings = setting.settings
    point = "--".join(filter(None, [label, sweep.name(setting.point)]))
    name = f"{point}_{setting.profiler}" + (f"_r{repeat}" if repeat > 1 else "")
    context = template_context(study, setting, name, results)
    current, first_release = templates
    script, manifest = current.render("job.sh.j2", context), kubernetes.manifest(current, context)
    watched, analysis, first_release_key = watcher.digest(settings.get("watch", [])), settings.get("analysis", {}), ""
    if _is_of_first_release(Results(results).run(name)):
        with suppress(ProfsweepError):  # an override that 0.1.0 cannot render is not the one that it ran with
            first_release_key = keys.as_first_release(first_release, context, watched)
    record = RunRecord(
        run=name,
        point=point,
        profiler=setting.profiler,
        repeat=repeat,
        label=label,
        params=sweep.params(setting.point),
        ranks=setting.layout.ranks,
        resources=settings["resources"],
        samples_per_step=settings.get("samples_per_step"),
        modules=settings.get("modules", []),
        capture_key=keys.of_script(script, manifest, settings, watched),
        settings_key=keys.of_settings(setting.resolved, setting.layer, setting.point, current.own_used(), watched),
        analysis=analysis,
    )
    return RunSpec(
        record=record,
        folder=str(study.folder),
        script=script,
        launcher=setting.layout.launcher,
        allocation=setting.allocation,
        analysis=analysis,
        analysis_key=analysis_key(analysis, record.samples_per_step),
        analysis_allocation=setting.analysis_allocation,
        settings=settings,
        manifest=manifest,
        first_release_key=first_release_key,
    )


def analysis_key(options: dict[str, Any], samples_per_step: float | None) -> str:
    """A release that analyses differently gives another, and so redoes the tables of stored runs."""
    return digests.of(options, samples_per_step, digests.of_code("trace", "analysis", "postprocess", "results"))


def _is_of_first_release(folder: Path) -> bool:
    with suppress(OSError, ProfsweepError):
        return not RunRecord.load(folder).settings_key
    return False
