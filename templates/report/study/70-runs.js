// summary.csv, and the runs that failed.

// These decide, so they stay in sight however many axes follow.
const FIRST = ["run", "status", "samples_per_s", "step_ms_mean"];
const MAIN = ["steps", "step_ms", "steady", "epoch_s", "overhead_pct", "gpu_util_pct", "ipu_compute_pct", "tile_memory_pct", "data_wait_pct", "tensor_core_pct", "tensor_core_unknown_pct", "peak_memory_mb", "finding", "finding_saving_pct"];
const texts = { status: (row) => spaced(row.status) };
const cells = {
  run: (row) => h("td.text", { title: row.run }, runLink(row.run)),
  error: proseCell("error"),
  warnings: (row) => h("td.text", { tabindex: row.warnings?.length > 55 && 0 }, withCode(row.warnings)),
  status: (row) => h("td", { "data-tip": row.error || null }, statusPill(row.status)),
};

studyPanel({
  title: "Runs",
  tip: "Click a heading to sort, and a run to open it.",
  menu: "Runs",
  draw({ runs, axes, firstFixes }) {
    const varied = ["label", "profiler", "gpu_name"].filter((key) => unique(runs.map((run) => run[key]).filter(Boolean)).length > (key === "label" ? 0 : 1));
    const main = [...FIRST, ...axes.map((axis) => `param.${axis}`), ...varied, ...MAIN];
    const titles = new Map(firstFixes.map((fix) => [fix.run, fix.title]));
    const finding = (row) => titles.get(row.run) || row.finding;
    const body = h("div");
    const controls = toggle("runs.all", "All columns", "Main columns", () => {
      update();
      controls.focus();
    });
    const update = () => fill(body, dataTable(runs, { id: "runs", keys: recalled("runs.all") ? unique([...FIRST, ...Object.keys(runs[0])]) : main, cells, texts: { ...texts, finding }, controls, page: 25 }));
    return update();
  },
});

const failures = (study) => study.runs.filter((run) => !isGood(run) && run.status !== "pending");

studyPanel({
  title: "Failures",
  tip: "A failed run keeps its log, and is repeated the next time the study runs.",
  menu: "Failures",
  when: (study) => failures(study).length > 0,
  draw: (study) => dataTable(failures(study), { keys: ["run", "status", "error"], cells, texts, search: false }),
});
