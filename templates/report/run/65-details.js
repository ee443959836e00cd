// Every table of the run, searchable. One that is not named here gets a tab of its own.

/** step_kernels without the operators: a row for each kernel in each step. */
function kernelsByStep(rows) {
  const groups = [...grouped(rows, (row) => `${row.step} ${row.kernel_id}`).values()];
  return groups.map((alike) => {
    const { step, kernel, kernel_id } = alike[0];
    return { step, kernel, kernel_id, calls: total(alike, "calls"), total_ms: total(alike, "total_ms") };
  });
}

const stepKernels = (run) => (run.metrics.kernels > 0 ? needsSteps(run) : needsGpuTrace(run));
const VIEWS = [
  { title: "Op type summary", table: "op_types", missing: needsOperators },
  { title: "Ops and kernels", table: "ops", missing: needsOperators },
  { title: "Kernels by iteration", table: "step_kernels", missing: stepKernels, rows: kernelsByStep },
  { title: "Kernels by op", table: "step_kernels", otherwise: "op_kernels", missing: needsGpuTrace },
  { title: "Iterations", table: "steps", missing: needsSteps },
  { title: "GPUs", table: "devices", missing: needsGpuTrace },
  { title: "Kernels", table: "kernels", missing: needsGpuTrace },
];
const CHARTED = ["timeline", "memory", "samples", "op_kernels", "call_tree", "ipu_tile_map", "ipu_liveness"];
const FITTING_COLUMNS = 5;
// non_gpu_ms is idle_ms under DLProf's name.
const HIDDEN = ["id", "kernel_id", "file", "line", "place", "non_gpu_ms"];

function view(run, { title, table: usual, otherwise, missing, rows: reshape = (rows) => rows }) {
  const table = otherwise && !run.table(usual).length ? otherwise : usual;
  const given = reshape(run.table(table));
  if (!given.length) return run.leftOut(table) ?? empty(missing(run));
  const rows = "file" in given[0] ? withPlaces(given) : given;
  // A kernel's short name comes first, and its whole name last.
  const whole = "short_name" in rows[0] && ("name" in rows[0] ? "name" : "kernel");
  const others = Object.keys(rows[0]).filter((key) => !HIDDEN.includes(key) && key !== whole);
  const all = unique(["place", "short_name", ...others, whole].filter((key) => key && known(rows, key)));
  const meter = ["total_ms", "gpu_ms", "self_host_ms", "step_ms"].find((key) => known(rows, key));
  // A wide table scrolls, and the column that matters most must be in sight before it does.
  const keys = meter && all.length > FITTING_COLUMNS ? unique([...all.slice(0, 2), meter, ...all]) : all;
  return [runTable(run, table, rows, { id: slug(title), keys, meter }), run.leftOut(table)];
}

runPanel({
  title: "Details",
  tip: "The run's tables, which are CSV files in its folder too. They cover the window, and add up the ranks unless they have a Rank column.",
  menu: "Details",
  when: hasFigures,
  draw(run) {
    const unnamed = run.tableNames.filter((name) => run.table(name).length && !CHARTED.includes(name) && !VIEWS.some((view) => view.table === name));
    const views = [...VIEWS.filter((view) => !onIpu(run) || (view.table === "steps" && run.metrics.steps)), ...unnamed.map((table) => ({ title: labelOf(`${table} `).trim(), table }))];
    const first = [namesOperators(run) && "op_types", "kernels", "steps", ...unnamed].find((name) => run.table(name).length);
    return tabbed("tab", views.map((view) => view.title), Math.max(0, views.findIndex((view) => view.table === first)), (index) => view(run, views[index]));
  },
});
