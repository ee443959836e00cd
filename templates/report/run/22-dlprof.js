// DLProf's own figures beside ours, and its Expert Systems advice. Its tables are tabs of Details.

const DLPROF_COMPARED = ["steps", "step_ms_mean", "window_ms", "gpu_util_pct", "tensor_core_efficiency_pct", "tensor_core_ms", "copy_ms"];
const DLPROF_OP_CLASSES = ["using_tc_ms", "eligible_unused_ms", "ineligible_ms"];
const DLPROF_LABELS = {
  tensor_core_ms: "Kernels on tensor cores", copy_ms: "Copies and memsets",
  using_tc_ms: "Ops using tensor cores", eligible_unused_ms: "Ops eligible, not using", ineligible_ms: "All other ops",
};
const DLPROF_WALL_CLOCK = [
  ["tensor_core", "Tensor-core kernels", "tensor"], ["other_kernels", "Other kernels", "compute"], ["memory", "Memory", "copy"],
  ["loader", "Data loader", "data"], ["io", "I/O", "sync"], ["cpu", "CPU", "launch"], ["other", "Other", "idle"],
];

const underDlprof = (run) => run.tableNames.includes("dlprof_figures");

/** Over the ranks' summaries: times of work add up, lengths are the longest, and shares are means. */
function dlprofFigure(run, key) {
  const values = run.table("dlprof_figures").map((row) => row[key]).filter((value) => value != null);
  if (!values.length) return null;
  const sum = values.reduce((a, b) => a + b);
  return key.endsWith("_pct") ? sum / values.length : /^(step|window)/.test(key) ? Math.max(...values) : sum;
}

function ourRange(run) {
  const selected = run.table("steps").filter((step) => step.selected);
  if (run.system.window !== "steps" || !selected.length) return "all that was recorded";
  return `${count(run.metrics.steps, "step")} from step ${selected[0].step}, cut at “${run.system.step_marker}”`;
}

runPanel({
  title: "DLProf's figures",
  tip: "As DLProf reported them. The two columns agree only where they cover the same iterations and GPUs.",
  menu: "DLProf",
  width: 8,
  when: underDlprof,
  missing: "DLProf's summary was not kept. It writes one with --reports=summary.",
  draw(run) {
    if (!run.table("dlprof_figures").length) return null;
    const [types, both] = [run.table("op_types"), run.system.read_from !== "DLProf's totals"];
    const ours = (key) => (!DLPROF_OP_CLASSES.includes(key) ? run.metrics[key] : known(types, key) ? total(types, key) : null);
    const line = (key) => h("tr", h("td", term(key, DLPROF_LABELS[key])), h("td.number", figure(key, dlprofFigure(run, key))), both && h("td.number", figure(key, ours(key))));
    const keys = [...DLPROF_COMPARED, ...DLPROF_OP_CLASSES].filter((key) => dlprofFigure(run, key) != null || (both && ours(key) != null));
    const gpus = run.table("dlprof_figures")[0].gpus;
    return [
      h(
        "p",
        `DLProf's figures cover ${run.metrics.dlprof_iterations ?? "a range that its summary does not state"}, as it aggregated them`,
        gpus > 1 ? `, and its utilisation is averaged over ${gpus} GPUs.` : ".",
        both && ` Ours cover ${ourRange(run)}.`,
      ),
      h(".scroll", h("table", h("thead", h("tr", h("th", "Figure"), h("th.number", "DLProf"), both && h("th.number", "profsweep"))), h("tbody", keys.map(line)))),
    ];
  },
});

runPanel({
  title: "DLProf's wall clock",
  tip: "How DLProf splits the time of its own range.",
  width: 4,
  when: (run) => run.table("dlprof_figures").length > 0,
  missing: "DLProf's summary does not split the time.",
  draw(run) {
    const parts = DLPROF_WALL_CLOCK.map(([key, label, colour]) => ({ label, colour, value: dlprofFigure(run, `wall_${key}_pct`) }));
    return total(parts, "value") > 0 && donut(parts.filter((part) => part.value != null), duration(dlprofFigure(run, "window_ms")));
  },
});

runPanel({
  title: "DLProf's Expert Systems",
  tip: "DLProf's advice in its own words, about its own range.",
  when: underDlprof,
  missing: "Its advice was not kept. DLProf writes it with --reports=expert_systems.",
  draw(run) {
    const advice = run.table("dlprof_advice");
    if (!advice.length) return run.system.dlprof_reports?.includes("expert_systems") && empty("DLProf found no problem.");
    return h(".tiles", advice.map((row) => h(".tile", h("p", h("b", String(row.problem ?? ""))), h("p.soft", { style: "overflow-wrap: anywhere" }, String(row.recommendation ?? "")))));
  },
});
