// The registry of panels. Each file in study/ and run/ adds its own, and they appear in the order of the file names.

const PANELS = { study: [], run: [] };

/**
 * A panel has:
 *   title, tip   its heading, and what the heading says on hover
 *   width        in twelfths of the page
 *   menu         its name in the top bar, if it should be there
 *   when(data)   false where the panel does not apply at all
 *   draw(data)   its content; nothing where there is no data
 *   missing      what to say then, above all how to capture the data: text, or a function of the data
 */
const studyPanel = (panel) => PANELS.study.push(panel);
const runPanel = (panel) => PANELS.run.push(panel);

function drawPanel({ title, tip, width = 12, kind = "", draw, missing = "No data." }, data) {
  let content;
  try {
    content = draw(data) || empty(typeof missing === "function" ? missing(data) : missing);
  } catch (error) {
    // One panel's fault, perhaps a user's own, must not blank the page.
    console.error(error);
    content = empty(`This panel could not be drawn: ${error}`);
  }
  const attributes = { style: `--width: ${width}`, "aria-label": title };
  return h(`section.card.${kind}.${width <= 3 ? "narrow" : ""}`, attributes, title && h("h2", explained(title, tip)), content);
}

function onlyTimed({ study, record }) {
  const traced = study.runs.find((run) => run.point === record.point && run.profiler !== "none" && run.window_ms != null);
  return `This run was only timed. ${traced ? `See \`${traced.run}\` for a trace of the same setting.` : "Add torch or nsys to `profilers` for a trace."}`;
}

function needsKernelNames(run) {
  if (run.metrics.tensor_core_unknown_pct == null) return needsGpuTrace(run);
  return "No kernel's name says whether it uses tensor cores. Capture with nsys and --gpu-metrics-devices to count their use.";
}

/** Why a run has no GPU figures, and how to get them. */
function needsGpuTrace(run) {
  if (run.system.read_from) return "DLProf's reports lack this. Analyse its folder with nsys_profile.sqlite in it.";
  if (run.record.profiler === "none") return onlyTimed(run);
  if (run.metrics.kernels > 0 || run.metrics.compute_pct > 0) {
    return "The trace lacks this, as when CUDA graphs hide their kernels. Capture with nsys and --cuda-graph-trace=node, or with the torch profiler.";
  }
  return "No GPU work was traced. Run on a GPU (resources.gpus) under the torch or nsys profiler.";
}

function findingCard({ title, id, saving_pct, evidence, advice, sweep, lines }) {
  const tip = "The share of step time that a perfect fix could save. Findings overlap, so their savings do not add up.";
  const saving = saving_pct == null ? "saving not measurable" : [explained("saves up to", tip), h("b", roughly(saving_pct))];
  return h(
    ".finding",
    { "data-finding": id },
    h(".saving", saving),
    h("div", h("h3", title || labelOf(id)), h("p", evidence), lines && h("p", "At ", h("code", lines)), h("p.soft", advice)),
    sweep && h("div", h("p.soft", explained("Test it in config.yaml", "`apply` needs no edit of a PyTorch program. Flags are examples: use those of your program.")), h("pre", sweep)),
  );
}

const hasFigures = (run) => run.tableNames.length > 0;
const onGpu = (run) => run.metrics.compute_pct != null || Boolean(run.system.read_from);

const namesOperators = (run) => run.table("ops").some((op) => !op.name?.startsWith("("));
const needsOperators = (run) =>
  run.record.profiler === "none" || run.system.read_from ? needsGpuTrace(run) : "The trace names no operators. Capture a PyTorch program with profsweep under torch or nsys.";
const needsSteps = (run) =>
  run.metrics.steps ? needsGpuTrace(run) : "No steps were found. Name a range that occurs once a step with --key-node, or set steps.marker in config.yaml.";
