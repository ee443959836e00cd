// The run in a sentence, or why it failed.

function sentence({ metrics, findings, record, tables }) {
  if (record.profiler === "ncu" && tables.kernel_counters) return `Nsight Compute measured ${count(tables.kernel_counters.total, "kernel")}, whose launches take ${duration(metrics.kernel_ms)}.`;
  if (metrics.tiles_out_of_memory > 0) return `The model does not fit: its fullest tile needs ${percent(metrics.tile_memory_pct)} of a tile's memory.`;
  if (metrics.step_ms_mean == null && metrics.window_ms == null) return metrics.peak_memory_mb && `Tensors held ${figure("peak_memory_mb", metrics.peak_memory_mb)} at the peak.`;
  const speed = metrics.samples_per_s == null ? "" : `, at ${number(metrics.samples_per_s)} samples/s`;
  const time = metrics.step_ms_mean == null
    ? `${figure("window_ms", metrics.window_ms)} were profiled, with no steps marked.`
    : `The mean step takes ${figure("step_ms_mean", metrics.step_ms_mean)}${speed}.`;
  const [first] = findings;
  if (!first || first.id === "warm_up") return time;
  const doubt = fromFewSteps(first) ? ` (${fromFewSteps(first)})` : "";
  const saving = first.saving_pct == null ? "" : `, for up to ${roughly(first.saving_pct)}${doubt}`;
  return `${time} Fix first: ${first.title.replace(/^./, (letter) => letter.toLowerCase())}${saving}.`;
}

function overhead({ metrics }) {
  if (!(metrics.overhead_pct >= HEAVY_OVERHEAD_PCT)) return [];
  return [`The profiler made this run ${roughly(metrics.overhead_pct)} slower, which shifts its shares. Take the speed, and any saving that they show too, from the runs under none.`];
}

runPanel({
  kind: "hero",
  draw(run) {
    const { record, metrics, study } = run;
    const params = Object.entries(record.params).map(([axis, value]) => `${axis}=${value}`);
    const about = [...params, record.label, record.profiler && `profiler ${record.profiler}`, metrics.gpu_name, metrics.ranks > 1 && `${metrics.ranks} ranks`];
    const siblings = study.runs.filter((other) => other.point === record.point && other.run !== record.run).slice(0, 8);
    const silent = record.status === "pending" ? "This run has not finished." : "This run has no figures.";
    return [
      h(".controls", h("b", record.run), statusPill(record.status), h("span.soft", about.filter(Boolean).join(" · "))),
      h("h1", sentence(run) ?? silent),
      notes("bad", [record.error].filter(Boolean)),
      notes("warn", [...run.warnings, ...overhead(run)]),
      siblings.length > 0 && h("p.soft", "The same setting: ", parted(siblings.map((other) => runLink(other.run)), " · ")),
    ];
  },
});

runPanel({ title: "End of the log", when: (run) => Boolean(run.log), draw: (run) => h("pre", run.log) });
