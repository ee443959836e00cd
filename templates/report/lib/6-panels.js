// The registry of panels. Each file in study/ and run/ adds its own, and they appear in the order of the file names.

const PANELS = { study: [], run: [] };

/**
 * A panel has:
 *   title, tip   its heading, and what the heading says on hover
 *   width        in twelfths of the page
 *   menu         its name in the top bar, if it should be there
 *   when(data)   false where the panel does not apply at all
 *   draw(data)   its content; nothing where there is no data, which folds it away
 *   missing      what to say then, above all how to capture the data: text, or a function of the data
 */
const studyPanel = (panel) => PANELS.study.push(panel);
const runPanel = (panel) => PANELS.run.push(panel);

function contentOf({ draw }, data) {
  try {
    return draw(data);
  } catch (error) {
    // One panel's fault, perhaps a user's own, must not blank the page.
    console.error(error);
    return empty(`This panel could not be drawn: ${error}`);
  }
}

/** A card for each panel that has data, and one line for all that have none. */
function drawPanels(panels, data) {
  const [cards, folded] = [[], []];
  for (const panel of panels.filter((panel) => panel.when?.(data) ?? true)) {
    const { title, tip, menu, width = 12, kind = "", missing = "No data." } = panel;
    page.drawing = slug(menu ?? title ?? "top");
    const content = contentOf(panel, data);
    const attributes = { style: `--width: ${width}`, "aria-label": title, "data-panel": page.drawing, "data-menu": menu, tabindex: -1 };
    if (content) cards.push(h(`section.card.${kind}.${width <= 3 ? "narrow" : ""}`, attributes, title && h("h2", explained(title, tip)), content));
    else folded.push(h("section", attributes, h("details", h("summary", title), empty(typeof missing === "function" ? missing(data) : missing))));
  }
  return folded.length ? [...cards, h(".card.folded", h("span.soft", "No data for"), folded)] : cards;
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
  if (run.record.profiler === "ncu") return "Nsight Compute replays kernels one by one, and so sees no steps, operators or timeline. A run under torch or nsys has those.";
  if (run.metrics.kernels > 0 || run.metrics.compute_pct > 0) {
    return "The trace lacks this, as when CUDA graphs hide their kernels. Capture with nsys and --cuda-graph-trace=node, or with the torch profiler.";
  }
  return "No GPU work was traced. Run on a GPU (resources.gpus) under the torch or nsys profiler.";
}

const isGood = ({ status }) => ["ok", "partial"].includes(status);
const hasFigures = (run) => run.tableNames.length > 0;
const hasCounters = (run) => run.table("kernel_counters").length > 0;
const onGpu = (run) => run.metrics.compute_pct != null || Boolean(run.system.read_from);

const namesOperators = (run) => run.table("ops").some((op) => !op.name?.startsWith("("));
const needsOperators = (run) =>
  ["none", "ncu"].includes(run.record.profiler) || run.system.read_from ? needsGpuTrace(run) : "The trace names no operators. Capture a PyTorch program with profsweep under torch or nsys.";
const needsSteps = (run) =>
  run.metrics.steps || run.record.profiler === "ncu" ? needsGpuTrace(run) : "No steps were found. Name a range that occurs once a step with --key-node, or set steps.marker in config.yaml.";
