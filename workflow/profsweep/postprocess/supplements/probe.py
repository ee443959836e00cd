"""What the probe saw on every rank and before the window, and a trace may lack."""

from contextlib import suppress
from pathlib import Path

import msgspec

from profsweep.analysis.job import lost_features, prediction, probe_records
from profsweep.analysis.job.hosts import Hosts
from profsweep.analysis.job.projection import Asked
from profsweep.analysis.result import Analysis
from profsweep.analysis.steps import pauses
from profsweep.errors import ProfsweepError
from profsweep.postprocess.supplements import Context
from profsweep.postprocess.supplements.samples import read_hosts
from profsweep.results.files import read_record
from profsweep.results.notices import notice
from profsweep.trace.readers.probe import read_course, read_records, read_window, within


def add(analysis: Analysis, files: list[Path], context: Context) -> None:
    """A run without the probe gets its columns too."""
    records, window = (read_records(context.capture), read_window(context.capture)) if context.capture else ({}, None)
    records = {rank: record for rank, record in records.items() if "ranks" in analysis.tables}
    own = {rank: record for rank, record in records.items() if not record.collected}
    held = [record.gpu for record in own.values() if record.gpu.peak_bytes]
    if held and analysis.traced and not analysis.metrics["gpus"]:
        raise ProfsweepError(
            f"The program used a GPU ({held[0].name}), but its trace shows no work there, so its times would be those "
            "of launches. The profiler could not attach to CUDA: look for CUPTI in job.log, and load a profiler that "
            "is as new as the GPU's driver. Profiler `none` times the steps without it."
        )
    analysis.records = own
    holds_gpus = context.in_job or any(record.gpu.name for record in own.values())
    folder = context.capture if own else None
    course, hosts = (read_course(folder), read_hosts(folder, own)) if folder else (None, {})
    prediction.add(analysis, own, window if own else None, course, Hosts(hosts), _asked(context))
    if holds_gpus and context.gpus and (epoch_s := analysis.metrics["epoch_s"]):
        analysis.metrics["epoch_gpu_hours"] = round(float(epoch_s) * context.gpus / 3600, 6)

    samples, mean = context.samples_per_step or prediction.measured_samples(own), analysis.metrics.get("step_ms_mean")
    analysis.metrics["samples_per_step"] = samples
    if samples and mean and not context.samples_per_step:
        analysis.metrics["samples_per_s"] = round(1000 * samples / float(mean), 6)
    if window and 0 in own:
        feed = own[0].feed
        analysis.system |= {"window_chosen": window.chosen, "period": window.period}
        analysis.setup = own[0].facts | msgspec.structs.asdict(feed) | {"epoch_steps": feed.epoch_steps}
    for name, note in own[0].facts.get("remedies", {}).items() if 0 in own else ():
        if note["asked"] and note["obstacle"] and not note.get("in_force"):
            analysis.warnings.append(notice("remedy_did_nothing", name=name, obstacle=note["obstacle"]))
    if records:
        pauses.share(records)
        probe_records.add_ranks(analysis, within(records, window))
    probe_records.add_devices(analysis, within(records, window))
    lost_features.empty_figures(analysis, {feature for record in own.values() for feature in record.lost})


def _asked(context: Context) -> Asked:
    account = {}
    with suppress(OSError, ProfsweepError):
        account = read_record(context.capture / "capture.json") if context.capture else {}
    resources = context.resources
    return Asked(context.total, resources.get("nodes", 1), resources.get("mem_gb"), account.get("job_limit", {}))
