// summary.csv, and the runs that failed.

const MAIN = ["steps", "step_ms_mean", "step_ms", "steady", "epoch_s", "samples_per_s", "overhead_pct", "gpu_util_pct", "ipu_compute_pct", "tile_memory_pct", "data_wait_pct", "tensor_core_pct", "peak_memory_mb", "finding"];
const cells = {
  run: (row) => h("td.text", runLink(row.run)),
  status: (row) => h("td", { "data-tip": row.error || null }, statusPill(row.status)),
};

studyPanel({
  title: "Runs",
  tip: "Click a heading to sort, and a run to open it.",
  menu: "Runs",
  draw({ runs, axes }) {
    const varied = ["label", "profiler", "gpu_name"].filter((key) => unique(runs.map((run) => run[key]).filter(Boolean)).length > (key === "label" ? 0 : 1));
    const main = ["run", "status", ...axes.map((axis) => `param.${axis}`), ...varied, ...MAIN];
    const body = h("div");
    function update(all) {
      const controls = h("button", { onclick: () => update(!all) }, all ? "Main columns" : "All columns");
      fill(body, dataTable(runs, { keys: all ? undefined : main, cells, controls, page: 25 }));
    }
    update(false);
    return body;
  },
});

const failures = (study) => study.runs.filter((run) => !["ok", "partial", "pending"].includes(run.status));

studyPanel({
  title: "Failures",
  tip: "A failed run keeps its log, and is repeated the next time the study runs.",
  menu: "Failures",
  when: (study) => failures(study).length > 0,
  draw: (study) => dataTable(failures(study), { keys: ["run", "status", "error"], cells: { ...cells, error: (row) => h("td.prose", row.error) }, search: false }),
});
