"""From the files of one run, captured or brought, to its tables, findings and analysis.json."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from profsweep import listing
from profsweep.analysis.findings import doubts, find
from profsweep.analysis.findings.pointing import add_named_lines
from profsweep.analysis.options import Options
from profsweep.analysis.result import Analysis
from profsweep.analysis.supplements import roofline
from profsweep.postprocess import supplements
from profsweep.postprocess.inputs import Inputs, brought, captured
from profsweep.postprocess.timelines import UnreadError, analyse_timelines
from profsweep.results import analysed, notices
from profsweep.results.notices import notice
from profsweep.results.record import RunRecord
from profsweep.results.tables import write_table
from profsweep.trace.readers import Tick, Tools


def analyse_run(folder: Path, options: Mapping[str, Any]) -> None:
    """`options` is the `analysis` block of config.yaml, and may name the site's `nsys`."""
    record = RunRecord.load(folder)
    try:
        analyse_into(folder, record, options)
    except UnreadError as error:
        # Tables that cannot be made again are still as good as they were.
        earlier = analysed.last(folder)
        same = "options" in earlier and Options.of(earlier["options"]) == Options.of(options)
        if not (same and analysed.has_its_tables(folder, earlier)):
            raise
        kept = notice("tables_of_earlier_analysis", error=error)
        earlier["warnings"] = [*(one for one in earlier["warnings"] if one.id != kept.id), kept]
        samples = record.samples_per_step or earlier["metrics"].get("samples_per_step")
        mean = earlier["metrics"].get("step_ms_mean")
        earlier["metrics"]["samples_per_s"] = round(1000 * samples / mean, 6) if samples and mean else None
        analysed.seal(folder, earlier, earlier["tables"])


def analyse_into(
    folder: Path, record: RunRecord, options: Mapping[str, Any], inputs: Inputs | None = None, tick: Tick = int
) -> Analysis:
    """Without `inputs`, they are what was captured into `folder`."""
    analysed.withdraw(folder)
    analysis = _analyse(inputs or captured(folder), options, record, folder, tick)
    for name, table in analysis.tables.items():
        write_table(folder / f"{name}.csv", table)
    about: dict[str, Any] = {"metrics": analysis.metrics, "warnings": analysis.warnings, "system": analysis.system}
    about |= {"caveats": notices.to_json(analysis.caveats)}
    analysed.seal(folder, about | {"options": asdict(Options.of(options))}, analysis.tables)
    return analysis


def analyse_paths(paths: Sequence[Path], options: Mapping[str, Any], samples_per_step: float | None = None) -> Analysis:
    """The same for the files or folders of one run, keeping nothing on disk."""
    return _analyse(brought(*paths), options, RunRecord("", "", "", samples_per_step=samples_per_step), None)


def _analyse(
    inputs: Inputs, options: Mapping[str, Any], record: RunRecord, keep: Path | None, tick: Tick = int
) -> Analysis:
    earlier = analysed.last(inputs.capture) if inputs.capture else {}
    tools = Tools(options.get("nsys") or "nsys", keep, tick)
    context = supplements.Context(Options.of(options), record.samples_per_step, tools, inputs.capture, earlier)
    context.resources, context.total, context.in_job = record.resources, record.total, bool(record.slurm_job)
    for supplement, files in inputs.claimed.items():
        if hasattr(supplement, "prepare"):
            supplement.prepare(files, context)
    try:
        analysis = analyse_timelines(inputs, context, keep, record.profiler == "none")
    except UnreadError as error:
        analysis, context.unread = Analysis(), error
    lacks_gpu = analysis.traced and not analysis.metrics["gpus"] and _had_gpu(analysis, record)

    for supplement, files in inputs.claimed.items():
        supplement.add(analysis, files, context)
        analysis.system.setdefault("profiler", supplement.__name__.rpartition(".")[2])
    if context.unread:
        raise context.unread
    for supplement in listing.modules(supplements.__name__):
        if not hasattr(supplement, "claims"):
            supplement.add(analysis, [], context)
    roofline.place(analysis, context.options)
    if lacks_gpu:
        analysis.warnings.append(notice("no_gpu_activity"))
    analysis.tables["findings"] = find(analysis, record)
    add_named_lines(analysis)
    analysis.warnings += doubts(analysis.tables["findings"])
    return analysis


def _had_gpu(analysis: Analysis, record: RunRecord) -> bool:
    """Outside a scheduler, asking for a GPU does not get one."""
    was_given = record.slurm_job and record.resources.get("gpus")
    seen = analysis.system.get("gpus_visible") or len(analysis.tables["api_calls"])
    return bool(was_given or (seen and (record.sources or record.resources.get("gpus"))))
