"""Turns a study into its runs, each with its job script. Writes nothing."""

import difflib
import os
import re
import sys
from collections import Counter
from itertools import cycle
from pathlib import Path
from typing import Any

from profsweep import digests
from profsweep.errors import ProfsweepError
from profsweep.probe.job import Trial
from profsweep.results import fingerprint
from profsweep.results.layout import Results, stored
from profsweep.results.record import GOOD, RunRecord, StudyRecord
from profsweep.results.request import Request
from profsweep.study import choices
from profsweep.study.faults import config_mistakes
from profsweep.study.jobs import job_file, kubernetes
from profsweep.study.jobs.script import Templates
from profsweep.study.points import of_command, of_script
from profsweep.study.points.setting import Setting
from profsweep.study.settings import schema, sweep
from profsweep.study.settings.config import Study
from profsweep.study.settings.layers import Layer, for_profiler, merge
from profsweep.study.settings.scalars import Scalar, as_scalars, as_text, for_template
from profsweep.study.spec import Plan, RunSpec
from profsweep.study.watch import Watcher

_STUDY_WIDE = ("site", "sweep", "include", "exclude", "compare_within", "repeats", "profilers")
_NO_KERNELS = ("none", "ncu", "popvision")


def make(study: Study, results: Path, label: str = "", trial: Trial | None = None) -> Plan:
    if label and not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,39}", label):
        raise ProfsweepError(f"The label `{label}` must be up to 40 letters, digits, dots, dashes or underscores.")
    results = results.resolve()
    templates = Templates(study.folder), Templates(None)
    _refuse_outdated(study, templates[0])
    watcher = Watcher(study.folder, results)
    settings = fill_in(study)
    own_templates: dict[str, str] = {}
    # Repeats go round the whole sweep, so that a slow hour on the cluster does not fall on one point alone.
    runs = [
        _run(study, setting, repeat, label, results, templates, watcher, own_templates, trial)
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
        command=study.settings.get("command") or f"sbatch {study.settings['script']}",
        site=study.site.name,
        config=study.config,
    )
    faults = [fault for setting in settings for fault in setting.faults]
    for run, setting in zip(runs, cycle(settings)):
        # A capture that is already there stays of use, whatever an earlier release let through.
        if (fatal := next((fault for fault in setting.faults if fault.fatal), None)) and not _is_captured(run, results):
            raise ProfsweepError(fatal.message)
    layers = {setting.profiler: setting.layer for setting in settings}
    faults += config_mistakes.of_study(study, list(layers.values()), own_templates)
    # A fault that differs from point to point only in its numbers is named once.
    distinct = {(fault.where, re.sub(r"\d+", "", fault.notice.problem)): fault for fault in faults}
    warnings = [fault.message for fault in distinct.values()]
    warnings += config_mistakes.of_watch(study, watcher.unmatched)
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


def _refuse_outdated(study: Study, templates: Templates) -> None:
    for name in ("job.sh.j2", "launch.sh.j2"):
        if "supervise --out" in templates.own_text(name):
            raise ProfsweepError(
                f"{study.source}: the own template {name} gives the supervisor options that it no longer takes. "
                "Copy the lines that write job.json and start the supervisor from the built-in launch.sh.j2 into it."
            )


def fill_in(study: Study) -> list[Setting]:
    merged = {profiler: _layer(study, profiler) for profiler in study.settings["profilers"]}
    site_limits = study.site.limits
    kind = of_script if "script" in study.settings else of_command
    return [
        kind.make(study, point, profiler, layer, site_limits)
        for point in study.sweep.points
        for profiler, layer in merged.items()
    ]


def template_context(
    study: Study, setting: Setting, run: str, results: Path, trial: Trial | None = None
) -> dict[str, Any]:
    """The variables of the job script's templates."""
    job = job_file.make(setting.settings, setting.profiler, setting.layout, setting.allocation, trial or Trial())
    return {
        "run": run,
        "profiler": setting.profiler,
        "profilers_named": study.names_profilers,
        "site": study.site.name,
        "params": for_template(setting.point),
        "config": setting.settings,
        "layout": setting.layout,
        "allocation": setting.allocation,
        "study_dir": str(study.folder),
        "results_dir": str(results),
        "runtime_dir": os.path.relpath(Results(results).runtime, results),
        "python": sys.executable,
        **job_file.template_context(setting.settings, job),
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


def _run(
    study: Study,
    setting: Setting,
    repeat: int,
    label: str,
    results: Path,
    templates: tuple[Templates, Templates],
    watcher: Watcher,
    own_templates: dict[str, str],
    trial: Trial | None,
) -> RunSpec:
    """`templates` are the study's, and ours alone. Adds the overrides that it renders to `own_templates`."""
    settings = setting.settings
    point = "--".join(filter(None, [label, sweep.name(setting.point)]))
    names = {one: f"{point}_{one}" + (f"_r{repeat}" if repeat > 1 else "") for one in study.settings["profilers"]}
    name = names[setting.profiler]
    tracers = [one for one in names if one not in _NO_KERNELS] if setting.profiler == "ncu" else []
    context = template_context(study, setting, name, results, trial)
    current, built_in = templates
    script, manifest = current.render("job.sh.j2", context), kubernetes.manifest(current, context)
    if settings.get("apply") and context["job_json"] not in script:
        raise ProfsweepError(
            f"{study.source}: `apply` would do nothing, since an own template starts the program. "
            "Copy the lines that write job.json and start the supervisor from the built-in launch.sh.j2 into it."
        )
    own_templates |= (own := current.own_used())
    in_force = choices.in_force(setting.resolved, settings["resources"], setting.layout.launcher)
    request = Request(
        settings=in_force,
        chosen=choices.chosen(setting.resolved, setting.layer, in_force),
        typed=choices.typed(setting.resolved, setting.layer, "".join(own.values())),
        point={str(axis): as_text(value) for axis, value in setting.point.items()},
        templates=own,
        template_changes=_changes(built_in, context, script + manifest) if own else [],
        watched=watcher.digest(settings.get("watch", [])),
        job=settings,
        sbatch_options=setting.allocation.options,
        launcher=setting.layout.launcher,
        manifest=manifest,
    )
    analysis = settings.get("analysis", {})
    record = RunRecord(
        run=name,
        point=point,
        profiler=setting.profiler,
        repeat=repeat,
        label=label,
        params=sweep.params(setting.point),
        ranks=None if "script" in settings else setting.layout.ranks,
        resources=settings["resources"],
        samples_per_step=settings.get("samples_per_step"),
        total=settings.get("total", {}),
        modules=settings.get("modules", []),
        warnings=list(setting.warnings),
        fingerprint=fingerprint.of(request),
        analysis=analysis,
    )
    return RunSpec(
        record=record,
        folder=str(study.folder),
        script=script,
        launcher=setting.layout.launcher,
        allocation=setting.allocation,
        analysis=analysis,
        analysis_key=digests.of_analysis(analysis, record.samples_per_step, record.total),
        analysis_allocation=setting.analysis_allocation,
        settings=settings,
        request=request,
        manifest=manifest,
        traced=names[tracers[0]] if tracers else "",
    )


def _changes(built_in: Templates, context: dict[str, Any], job: str) -> list[str]:
    """How `job` differs from what our templates alone give, with a line on either side to say where."""
    plain = built_in.render("job.sh.j2", context) + kubernetes.manifest(built_in, context)
    # Without empty lines, which could be matched in several ways.
    ours, theirs = ([line for line in text.split("\n") if line] for text in (plain, job))
    diff = list(difflib.unified_diff(ours, theirs, n=1, lineterm=""))
    return [line for line in diff[2:] if not line.startswith("@@")]


def _is_captured(run: RunSpec, results: Path) -> bool:
    folder = Results(results).run(run.name)
    record = stored(folder)
    return record is not None and record.status in GOOD and fingerprint.asks_the_same(record, folder, run.request)
