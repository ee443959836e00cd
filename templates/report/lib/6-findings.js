// A finding, with links to what it is about.

/** The tab of Details that holds a finding's evidence. */
const EVIDENCE = {
  data_loading: "Iterations", unsteady_steps: "Iterations", warm_up: "Iterations", periodic_work: "Iterations", growing_steps: "Iterations",
  exposed_copies: "Transfers", host_synchronisation: "Syncs",
  exposed_communication: "Collectives", rank_imbalance: "Ranks", launch_bound: "API calls", slow_shapes: "Roofline", unused_gpus: "GPUs",
};
const HEAVY_OVERHEAD_PCT = 10;

/** `run` is the name of the run that it is from. */
function findingCard({ run, title, id, saving_pct, evidence, advice, sweep, lines, operators, kernel_ids, overhead_pct }, remark) {
  const tip = "The share of the whole training that a perfect fix could save. A traced run by itself knows only the share of its steps. Findings overlap, so their savings do not add up.";
  const saving = saving_pct == null ? "saving not measurable" : [explained("saves up to", tip), h("b", roughly(saving_pct))];
  const places = [...(lines ?? "").matchAll(/((.+?:\d+) in .+?)(?:, |$)/g)].map(([, text, place]) => h("code", pickLink(run, "line", place, text)));
  const leads = [
    kernel_ids && pickLink(run, "finding", id, `${count(kernel_ids.split(" ").length, "kernel")}, with their operators and lines`),
    ...(operators ? operators.split("; ").map((op) => pickLink(run, "op", op)) : []),
    Object.hasOwn(EVIDENCE, id) && link(run, { tab: slug(EVIDENCE[id]), at: "details" }, `the table ${EVIDENCE[id]}`),
  ].filter(Boolean);
  return h(
    ".finding",
    { "data-finding": id },
    h(".saving", saving),
    h(
      "div",
      h("h3", title || labelOf(id)),
      h("p", evidence),
      overhead_pct >= HEAVY_OVERHEAD_PCT && h("p.caution", `The profiler made this run ${roughly(overhead_pct)} slower, which shifts such shares.`),
      places.length > 0 && h("p", "At ", parted(places)),
      h("p.soft", advice),
      (leads.length > 0 || remark) && h("p.soft", remark, leads.length > 0 && [" See ", parted(leads, " · "), "."]),
    ),
    sweep && h("div", h("p.soft", explained("Test it in config.yaml", "`apply` needs no edit of a PyTorch program. Flags are examples: use those of your program.")), h("pre", sweep)),
  );
}
