// What a link has picked, with the lines, operators and kernels that belong to it.

const KERNEL_FACTS = [
  "calls", "total_ms", "share_pct", "mean_us", "family", "precision", "tensor_cores", "occupancy_pct", "limiter",
  "achieved_occupancy_pct", "sm_pct", "memory_pct", "tensor_active_pct", "l1_hit_pct", "shared_pipe_pct",
];
const OWN = {
  calls: ["Launches", "Of the kernels that belong to the selection."],
  total_ms: ["GPU time", "Summed duration of what belongs to the selection."],
};

function figures(run, table, row, keys) {
  const own = run.definitions(table);
  return facts(keys.map((key) => [explained(own[key]?.[0] ?? labelOf(key), own[key]?.[1] ?? meaningOf(key)), figure(key, row[key])]), "columns");
}

/** The rows of a table that pass `test`, added up for each value of `keyOf`. */
function summed(run, { heading, table, test, keyOf, keys }) {
  const rows = withPlaces(run.table(table).filter(test)).map((row) => ({ ...row, total_ms: row.total_ms ?? row.gpu_ms }));
  const texts = new Map(run.table("lines").map((row) => [placeOf(row), row.text]));
  const kindOf = ({ family, tensor_cores } = {}) => ({ family, tensor_cores });
  const add = (alike) => ({ ...kindOf(run.table("kernels")[alike[0].kernel_id]), ...alike[0], text: texts.get(placeOf(alike[0])), calls: known(alike, "calls") ? total(alike, "calls") : null, total_ms: total(alike, "total_ms") });
  const sums = [...grouped(rows, keyOf).values()].map(add).sort((a, b) => b.total_ms - a.total_ms);
  const options = { id: `picked-${slug(heading)}`, keys: [...keys, "calls", "total_ms"], meter: "total_ms", search: sums.length > 14, page: 10, own: OWN };
  return sums.length > 0 && titled(heading, runTable(run, table, sums, options));
}

const kernelsIn = (run, table, test) =>
  summed(run, { heading: "Kernels", table, test, keyOf: (row) => row.kernel_id ?? row.kernel, keys: ["kernel", "family", "tensor_cores"] });
const opsIn = (run, table, test) => summed(run, { heading: "Operators", table, test, keyOf: (row) => row.op, keys: ["op"] });

function linesOf(run, test, table = "line_kernels") {
  if (!run.table("line_kernels").length) return empty("The trace has no stacks, so the launching lines are unknown. A capture by profsweep records them.");
  return [summed(run, { heading: "Lines", table, test, keyOf: placeOf, keys: ["place", "function", "text"] }), run.leftOut(table)];
}

/** The kernels and lines of an operator and of those within it. */
function enclosedWork(run, test) {
  const hasLines = run.table("line_kernels").length > 0;
  return [kernelsIn(run, "enclosed_kernels", test), linesOf(run, test, "enclosed_kernels"), !hasLines && run.leftOut("enclosed_kernels")];
}

function kernels(run, ids, heading) {
  const wanted = new Set(ids.split(" ").map(Number));
  const [rows, test] = [run.table("kernels").filter((row) => wanted.has(row.id)), (row) => wanted.has(row.kernel_id)];
  const [first] = rows;
  const keys = ["short_name", "family", "precision", "tensor_cores", "occupancy_pct", "achieved_occupancy_pct", "limiter", "calls", "total_ms"];
  const one = wanted.size === 1 && first;
  return first && [
    h("h3.subject", heading ?? `${one ? "Kernel" : count(wanted.size, "kernel")} ${first.short_name}`),
    one && [first.name !== first.short_name && h("pre", first.name), figures(run, "kernels", first, KERNEL_FACTS)],
    !one && titled("Kernels", runTable(run, "kernels", rows, { id: "picked-kernels", keys, meter: "total_ms", page: 10, search: rows.length > 14 })),
    run.table("op_kernels").length > 0 && [opsIn(run, "op_kernels", test), run.leftOut("op_kernels"), linesOf(run, test)],
  ];
}

const KINDS = {
  kernel: kernels,
  finding(run, id) {
    const found = run.findings.find((row) => row.id === id);
    return found?.kernel_ids && kernels(run, found.kernel_ids, found.title);
  },
  op(run, name) {
    const [row, test] = [run.table("ops").find((op) => op.name === name), (row) => row.op === name];
    if (!row) return null;
    const [shapes, enclosed] = ["op_shapes", "enclosed_kernels"].map((table) => run.table(table).filter(test));
    const inAll = total(enclosed, "gpu_ms");
    const hasInner = inAll > row.gpu_ms + 0.001;
    const keys = ["shapes", "dtypes", "calls", "self_host_ms", "gpu_ms"];
    const own = row.gpu_ms === 0 ? "none of it" : duration(row.gpu_ms);
    return [
      h("h3.subject", `Operator ${name}`),
      hasInner && h("p", `With the operators within it, it launches ${duration(inAll)} of GPU work, and ${own} by itself. The tables show all of that work.`),
      figures(run, "ops", row, ["type", "calls", "host_ms", "self_host_ms", ...(hasInner ? [] : ["kernels", "gpu_ms"]), "tensor_cores"]),
      hasInner ? enclosedWork(run, test) : row.gpu_ms > 0 && [kernelsIn(run, "op_kernels", test), run.leftOut("op_kernels"), linesOf(run, test)],
      !hasInner && row.gpu_ms === 0 && (run.leftOut("enclosed_kernels") ?? empty("Neither it nor an operator within it launches GPU work.")),
      shapes.length > 0 && titled("Shapes", dataTable(shapes, { id: "picked-shapes", keys: hasInner ? keys.slice(0, -1) : keys, meter: row.gpu_ms && !hasInner ? "gpu_ms" : "self_host_ms", page: 6, search: false })),
    ];
  },
  shape(run, shape) {
    const test = (row) => shapeOf(row) === shape;
    const rows = run.table("roofline").filter(test);
    const keys = ["precision", "calls", "gpu_ms", "gflop", "tflops", "peak_pct", "bound", "roof_pct"];
    return rows.length > 0 && [
      h("h3.subject", "Operator ", pickLink(run.record.run, "op", rows[0].op), ", with these shapes"),
      h("pre", rows[0].shapes),
      rows.map((row) => figures(run, "roofline", row, keys)),
      known(rows, "gpu_ms") && enclosedWork(run, test),
    ];
  },
  line(run, place) {
    const test = (row) => placeOf(row) === place;
    const [row, tree] = [run.table("lines").find(test), new Map(run.table("call_tree").map((node) => [node.node, node]))];
    const nodes = [...tree.values()].filter(test);
    const others = (rows) => unique(rows.filter(Boolean).map(placeOf)).map((other) => h("code", pickLink(run.record.run, "line", other)));
    const callers = others(nodes.map((node) => tree.get(node.parent)));
    const called = others([...tree.values()].filter((node) => nodes.includes(tree.get(node.parent))));
    return (row ?? nodes[0]) && [
      h("h3.subject", `Line ${place} in ${(row ?? nodes[0]).function}`),
      row?.text && h("pre", row.text),
      row && figures(run, "lines", row, ["host_pct", "host_ms", "gpu_ms", "gpu_idle_ms", "gpu_wait_ms"]),
      callers.length > 0 && h("p", "Called from ", parted(callers)),
      called.length > 0 && h("p", "Calls ", parted(called)),
      row?.gpu_ms > 0 && [opsIn(run, "line_kernels", test), kernelsIn(run, "line_kernels", test), run.leftOut("line_kernels")],
    ];
  },
  step(run, number) {
    const test = (row) => String(row.step) === number;
    const row = run.table("steps").find(test);
    const beside = (offset, text) => run.table("steps").some(({ step }) => step === row.step + offset) && pickLink(run.record.run, "step", row.step + offset, text);
    const listed = run.table("step_kernels").some(test);
    return row && [
      h(".controls", h("h3.subject", `Step ${number}`), beside(-1, "Previous"), beside(1, "Next")),
      figures(run, "steps", row, ["step_ms", "compute_ms", "exposed_comm_ms", "idle_ms", "data_wait_ms", "kernels", "kernel_ms"]),
      run.metrics.ranks > 1 && h("p.soft", `These figures are of rank ${row.rank}, on which the step took longest. The tables add up all ranks.`),
      listed && [kernelsIn(run, "step_kernels", test), opsIn(run, "step_kernels", test)],
      !listed && (row.selected ? run.leftOut("step_kernels") : empty("Kernels are listed for the selected steps only.")),
    ];
  },
};

runPanel({
  title: "Selection",
  kind: "selection",
  when: () => Boolean(recalled("pick")),
  draw(run) {
    const [, kind, value] = recalled("pick").match(/^([^:]*):?(.*)$/s);
    const content = Object.hasOwn(KINDS, kind) && KINDS[kind](run, value);
    return [link(run.record.run, { pick: null, at: "details" }, "Close", { class: "close" }), content || empty(`This page holds no ${kind} ${value} of this run.`)];
  },
});
