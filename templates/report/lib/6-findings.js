// A finding, with links to what it is about.

/** The tab of Details that holds a finding's evidence. */
const EVIDENCE = {
  data_loading: "Iterations", unsteady_steps: "Iterations", warm_up: "Iterations", periodic_work: "Iterations", growing_steps: "Iterations",
  exposed_copies: "Transfers", host_synchronisation: "Syncs",
  exposed_communication: "Collectives", rank_imbalance: "Ranks", launch_bound: "API calls", slow_shapes: "Roofline", unused_gpus: "GPUs",
};
const HEAVY_OVERHEAD_PCT = 10;

/** Why a saving may be chance, if it may. */
const fromFewSteps = ({ few_steps: steps, saving_pct }) => steps != null && saving_pct != null && `from only ${count(steps, "step")}`;

/** What to say of a run that has no finding, from its row of summary.csv. Only time can be judged. */
function withoutFindings({ steps, gpu_util_pct, tile_memory_pct, window_ms, profiler }) {
  if (gpu_util_pct != null || tile_memory_pct != null) return { title: "Nothing worth fixing was found", why: "" };
  if (steps != null) return { title: "Nothing worth fixing was found", why: "That covers only what can be seen without a GPU trace." };
  if (window_ms != null) return { title: "Not judged", why: "The trace has no steps and no GPU work. Name a range that occurs once a step with `--key-node`." };
  const lack = profiler === "ncu" ? "Nsight Compute replays single kernels, and times no steps." : "This input has no times.";
  return { title: "Not judged", why: `${lack} Capture a trace with \`profsweep run -- COMMAND\`.` };
}

/** A study gets a command. For a brought trace there is no study, so it gets lines for one. */
function followUp({ sweep, follow_up: command }) {
  const [heading, tip] = command
    ? ["Test it with this command", "Run it where you started the study. Add any `--site` or `--set` that you gave then."]
    : ["Test it in a study's config.yaml", "`apply` needs no edit of a PyTorch program. Flags are examples: use those of your program."];
  return sweep && h("div", h("p.soft", explained(heading, tip)), h("pre", command || sweep));
}

/** `run` is the name of the run that it is from. */
function findingCard(finding, remark) {
  const { run, title, id, saving_pct, evidence, advice, lines, operators, kernel_ids, overhead_pct } = finding;
  const tip = "The share of the whole training that a perfect fix could save. A traced run by itself knows only the share of its steps. Findings overlap, so their savings do not add up.";
  const saving = saving_pct == null ? "saving not measurable" : [explained("saves up to", tip), h("b", roughly(saving_pct)), fromFewSteps(finding)];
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
      h("p", withCode(evidence)),
      overhead_pct >= HEAVY_OVERHEAD_PCT && h("p.caution", `The profiler made this run ${roughly(overhead_pct)} slower, which shifts such shares.`),
      places.length > 0 && h("p", "At ", parted(places)),
      h("p.soft", withCode(advice)),
      (leads.length > 0 || remark) && h("p.soft", remark, leads.length > 0 && [" See ", parted(leads, " · "), "."]),
    ),
    followUp(finding),
  );
}
