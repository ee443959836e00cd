// Where one run's time goes: by phase, module and line, and as a flame graph. Both the study and the run show it.

const hasBreakdown = (run) => ["lines", "modules"].some((name) => run.table(name).length > 0);

/** A window of steps is shown as one of them. */
const stepsInWindow = (run) => (run.system.window === "gpu" ? null : run.metrics.steps);

/** The rows add up to the host's and the GPU's whole time. */
function byPhase(run) {
  const rows = run.table("phases").filter((row) => !["validation", "checkpoint"].includes(row.phase));
  if (!rows.length) return empty("No phases are marked.");
  const ranks = unique(run.table("devices").map((row) => row.rank)).length || 1;
  const restOf = (key, whole) => Math.max(0, Number((whole - total(rows, key)).toFixed(3)));
  const rest = {
    phase: "the rest",
    host_ms: restOf("host_ms", run.metrics.window_ms),
    gpu_ms: known(rows, "gpu_ms") ? restOf("gpu_ms", total(run.table("op_types"), "gpu_ms") / ranks) : null,
  };
  const each = (ms) => (ms == null ? null : ms / (stepsInWindow(run) ?? 1));
  const shown = [...rows, rest].map((row) => ({ phase: row.phase, host_ms: each(row.host_ms), gpu_ms: each(row.gpu_ms) }));
  return [
    dataTable(shown, { id: "by-phase", meter: "host_ms", search: false, own: run.definitions("phases") }),
    !rows.some((row) => row.phase === "forward") && h("p.soft", "The forward pass is not marked, so it is in the rest."),
  ];
}

function byModule(run) {
  const all = run.table("modules");
  if (!all.length) return empty("A capture of a PyTorch program times its modules in three steps after the window, if it runs on that long.");
  const time = (row) => row.gpu_ms ?? (row.forward_ms ?? 0) + (row.backward_ms ?? 0);
  const most = Math.max(...all.map(time));
  const name = (row) => h("td.text", { style: `padding-left: ${9 + 14 * row.depth}px`, title: row.module }, row.module.split(".").at(-1));
  const keys = ["module", "class", "forward_ms", "backward_ms", "gpu_ms", "parameters"];
  // As deep as fits in a few rows. Details has the whole tree.
  const notable = all.filter((row) => time(row) >= most / 50);
  const depth = notable.map((row) => row.depth).sort((a, b) => a - b)[14] ?? Infinity;
  const rows = notable.filter((row) => row.depth < Math.max(depth, 2));
  return dataTable(rows, { id: "by-module", keys, cells: { module: name }, meter: known(rows, "gpu_ms") ? "gpu_ms" : "forward_ms", search: false });
}

function byLine(run) {
  const rows = run.table("lines");
  if (!rows.length) return empty("The trace has no stacks. Record it with `with_stack=True`, or capture the program with profsweep.");
  const keys = ["place", "function", "text", "host_pct", "host_ms", "gpu_ms", "gpu_idle_ms", "gpu_wait_ms"];
  return runTable(run, "lines", withPlaces(rows), { id: "by-line", keys, meter: "host_pct", page: 8, search: false });
}

function flameGraph(run, key) {
  // Rows come by cost and may be cut, so one whose caller is not in the page is left out.
  const byNode = new Map(run.table("call_tree").map((row) => [row.node, row]));
  const depthOf = (row) => (row === undefined ? Number.NaN : row.parent == null ? 1 : 1 + depthOf(byNode.get(row.parent)));
  const rows = [...byNode.values()].filter((row) => row[key] > 0 && depthOf(row) > 0);
  const children = grouped(rows, (row) => row.parent);
  const texts = new Map(run.table("lines").map((row) => [placeOf(row), row.text]));
  const files = unique(rows.map((row) => row.file));
  const trace = {
    type: "icicle", tiling: { orientation: "v" }, pathbar: { visible: false }, textinfo: "label", textfont: { color: "#10141b" }, outsidetextfont: { color: "#10141b" }, root: { color: colour("sunk") },
    leaf: { opacity: 1 }, marker: { colors: rows.map((row) => colour(seriesColour(files.indexOf(row.file)))), line: { color: colour("card"), width: 1 } },
    level: recalled("flame") ?? "",
    ids: rows.map((row) => `n${row.node}`),
    parents: rows.map((row) => (row.parent == null ? "" : `n${row.parent}`)),
    labels: rows.map((row) => literal(`${row.function} ${placeOf(row).split("/").at(-1)}`)),
    values: rows.map((row) => Math.max(row[key] - total(children.get(row.node) ?? [], key), 0)),
    hovertext: rows.map((row) => hover(`${placeOf(row)} in ${row.function}`, texts.get(placeOf(row)), `${labelOf(key)}: ${figure(key, row[key])}`)),
  };
  const ready = (plot) => plot.on("plotly_icicleclick", ({ nextLevel }) => nextLevel === undefined || remember({ flame: /^n\d+$/.test(nextLevel) ? nextLevel : null }));
  return chart([trace], { height: 50 + 26 * Math.max(...rows.map(depthOf)), uniformtext: { minsize: 10, mode: "hide" }, ready });
}

function whereTimeGoes(run) {
  const measures = ["gpu_ms", "host_ms", "gpu_idle_ms"].filter((key) => total(run.table("call_tree"), key) > 0);
  return [
    h(".halves.wider-right", titled(`By phase, ${stepsInWindow(run) ? "in a step" : "over the window"}`, byPhase(run)), titled("By module, in a step", byModule(run))),
    titled("By line, over the window", byLine(run)),
    measures.length > 0 && titled("Flame graph", h(".stack", chosen("Width", measures, labelOf, (key) => flameGraph(run, key)))),
  ];
}
