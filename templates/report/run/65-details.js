// Every table of the run, searchable. One that is not named here gets a tab of its own.

/** step_kernels without the operators: a row for each kernel in each step. */
function kernelsByStep(rows) {
  const groups = grouped(rows, (row) => `${row.step} ${row.kernel_id}`);
  return [...groups.values()].map((alike) => ({ step: alike[0].step, kernel: alike[0].kernel, calls: total(alike, "calls"), total_ms: total(alike, "total_ms") }));
}

/** Operators, above the kernels of the one that was clicked. */
function opsAndKernels(run, rows) {
  const below = h(".stack");
  function pick({ name }) {
    const kernels = run.table("op_kernels").filter((row) => row.op === name);
    const keys = ["kernel", "family", "tensor_cores", "calls", "total_ms"];
    fill(below, h("h3", `Kernels of ${name}`), kernels.length ? dataTable(kernels, { keys, meter: "total_ms", search: false }) : h("p.soft", "None."), run.leftOut("op_kernels"));
  }
  if (!onGpu(run)) return dataTable(rows, { meter: "self_host_ms" });
  pick(rows[0]);
  return [dataTable(rows, { meter: "gpu_ms", pick, page: 10, controls: h("span.soft", "Click an op for its kernels.") }), below];
}

const stepKernels = (run) => (run.metrics.kernels > 0 ? needsSteps(run) : needsGpuTrace(run));
const VIEWS = [
  { title: "Op type summary", table: "op_types", missing: needsOperators },
  { title: "Ops and kernels", table: "ops", missing: needsOperators, draw: opsAndKernels },
  { title: "Kernels by iteration", table: "step_kernels", missing: stepKernels, rows: kernelsByStep },
  { title: "Kernels by op", table: "step_kernels", otherwise: "op_kernels", missing: needsGpuTrace },
  { title: "Iterations", table: "steps", missing: needsSteps },
  { title: "GPUs", table: "devices", missing: needsGpuTrace },
  { title: "Kernels", table: "kernels", missing: needsGpuTrace },
];
const CHARTED = ["timeline", "memory", "samples", "op_kernels", "call_tree", "ipu_tile_map", "ipu_liveness"];
const HIDDEN = ["id", "kernel_id", "short_name"];

function view(run, { table, otherwise, missing, rows: reshape = (rows) => rows, draw }) {
  const name = otherwise && !run.table(table).length ? otherwise : table;
  const rows = reshape(run.table(name));
  if (!rows.length) return empty(missing(run));
  const keys = Object.keys(rows[0]).filter((key) => !HIDDEN.includes(key));
  const meter = ["total_ms", "gpu_ms", "self_host_ms", "step_ms"].find((key) => known(rows, key));
  return [draw ? draw(run, rows) : dataTable(rows, { keys, meter, own: run.definitions(name) }), run.leftOut(name)];
}

runPanel({
  title: "Details",
  tip: "The run's tables, which are CSV files in its folder too. They cover the window, and add up the ranks unless they have a Rank column.",
  menu: "Details",
  when: hasFigures,
  draw(run) {
    const unnamed = run.tableNames.filter((name) => run.table(name).length && !CHARTED.includes(name) && !VIEWS.some((view) => view.table === name));
    const views = [...VIEWS.filter((view) => !onIpu(run) || (view.table === "steps" && run.metrics.steps)), ...unnamed.map((table) => ({ title: labelOf(`${table} `).trim(), table }))];
    const body = h(".stack", { role: "tabpanel" });
    const tabs = views.map((view, index) => h("button", { role: "tab", onclick: () => select(index) }, view.title));
    function select(index) {
      tabs.forEach((tab, at) => (tab.ariaSelected = at === index));
      fill(body, view(run, views[index]));
    }
    const first = namesOperators(run) ? "op_types" : run.table("kernels").length ? "kernels" : "steps";
    select(Math.max(0, views.findIndex((view) => view.table === first)));
    return [h(".tabs", { role: "tablist" }, tabs), body];
  },
});
