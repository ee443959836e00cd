// A typical step, lane by lane.

const KINDS = {
  phase: ["Phase", "launch"], range: ["Range", "range"], op: ["Operator", "idle"], call: ["Call to the GPU", "other"], sync: ["Host waits", "sync"],
  kernel: ["Kernel", "compute"], tensor_core: ["Tensor-core kernel", "tensor"], communication: ["Communication", "comm"],
  copy: ["Copy", "copy"], graph: ["CUDA graph", "compute"],
};
const MOST_DEPTH = 6;
const LABEL_PX = 44;
const CHARACTER_PX = 7;

const kindOf = (event) => (event.kind === "phase" && event.name === "data" ? ["Data loading", "data"] : KINDS[event.kind] ?? [event.kind, "other"]);

/** Names for the bars that are wide enough at this zoom. Plotly's own bar labels are too slow for thousands of bars. */
function labels(plot, events, lanes) {
  const [from, to] = plot.layout.xaxis.range;
  const scale = (plot.clientWidth - 170) / (to - from);
  const visible = events.map((event) => ({ event, start: Math.max(event.start_ms, from), end: Math.min(event.start_ms + event.duration_ms, to) }));
  const wide = visible.filter(({ start, end }) => (end - start) * scale > LABEL_PX);
  return {
    x: [wide.map(({ start, end }) => (start + end) / 2)],
    y: [wide.map(({ event }) => lanes.indexOf(event.lane))],
    text: [wide.map(({ event, start, end }) => literal(shortened(event.events > 1 ? count(event.events, "event") : (event.name ?? ""), Math.floor(((end - start) * scale) / CHARACTER_PX) - 1)))],
    "textfont.color": [wide.map(({ event }) => (["op", "range"].includes(event.kind) ? colour("text") : "#10141b"))],
  };
}

/** Each thread has its own lanes: its ranges, of which an inner one goes below the outer, its operators, and its waits. */
function inLanes(events) {
  const open = new Map(unique(events.map((event) => event.thread)).map((thread) => [thread, []]));
  return events.map((event) => {
    const owner = event.thread == null ? event.lane : `thread ${event.thread}`;
    const section = event.lane === "phases" ? 0 : /^[GI]PU/.test(event.lane) ? 2 : 1;
    const placed = (suffix, row) => ({ ...event, lane: owner + suffix, order: `${section} ${owner} ${row}` });
    if (event.kind === "sync" && event.thread != null) return placed(" waits", MOST_DEPTH + 1);
    if (event.kind !== "range") return placed("", MOST_DEPTH);
    const ends = open.get(event.thread);
    const free = ends.findIndex((end) => end <= event.start_ms + 1e-5);
    const depth = Math.min(free < 0 ? ends.length : free, MOST_DEPTH - 1);
    ends[depth] = event.start_ms + event.duration_ms;
    return placed(`${event.thread == null ? "" : " ranges"}${depth ? ` ${depth + 1}` : ""}`, depth);
  });
}

/** The timeline has short names, and of the kernels that share one the operator tells which are meant. */
function follow(run, { kind, name, op }) {
  const ids = run.table("op_kernels").filter((row) => row.kernel === name && row.op === op).map((row) => row.kernel_id);
  const operator = kind === "op" ? name : op;
  if (ids.length) pick(run, "kernel", ids.join(" "));
  else if (hasOperator(run, operator)) pick(run, "op", operator);
}

function describe({ name, op, duration_ms, start_ms, events }) {
  const launcher = op && (op.startsWith("(") ? op : `Launched by ${op}`);
  const when = `${duration(duration_ms)}, from ${number(start_ms)} ms`;
  if (events > 1) return hover(`${count(events, "event")} over ${when}`, "They are stored as one, so zooming does not part them.", `The longest is ${name}`, launcher);
  return hover(name, launcher, when);
}

function timeline(run, rows) {
  const whole = [Math.min(...rows.map((event) => event.start_ms)), Math.max(...rows.map((event) => event.start_ms + event.duration_ms))];
  const hundredth = (whole[1] - whole[0]) / 100;
  const ordered = [...rows].sort((a, b) => a.start_ms - b.start_ms || b.duration_ms - a.duration_ms);
  const events = inLanes(ordered);
  const lanes = [...new Map(events.map((event) => [event.lane, event.order]))].sort((a, b) => NATURAL.compare(a[1], b[1])).map(([lane]) => lane);
  const kinds = [...grouped(events, (event) => kindOf(event)[0])].map(([label, alike]) => {
    const name = kindOf(alike[0])[1];
    return { label, alike, colour: name, shade: colour(name) };
  });
  const outline = colour("card");
  const bars = kinds.map(({ alike, shade }) => ({
    type: "bar", orientation: "h", width: 0.78,
    base: alike.map((event) => event.start_ms), x: alike.map((event) => event.duration_ms), y: alike.map((event) => lanes.indexOf(event.lane)),
    // An outline parts wide neighbours, and keeps a bar that is under a pixel wide in sight.
    marker: { color: shade, line: { width: 0.5, color: alike.map((event) => (event.duration_ms > hundredth ? outline : shade)) } },
    hovertext: alike.map(describe),
  }));
  const names = { type: "scatter", mode: "text", x: [], y: [], textfont: { size: 11 }, hoverinfo: "skip" };
  const plot = chart([...bars, names], {
    height: 80 + 29 * lanes.length, barmode: "overlay", zoom: "timeline.zoom",
    click: ({ curveNumber, pointIndex }) => follow(run, kinds[curveNumber].alike[pointIndex]),
    xaxis: { ...axisTitle("ms"), range: [...whole], zeroline: false }, yaxis: rowsAxis(lanes, 28),
    ready() {
      const relabel = () => Plotly.restyle(plot, labels(plot, events, lanes), bars.length);
      plot.on("plotly_relayout", relabel);
      relabel();
    },
  });

  function move(factor, shift = 0) {
    if (!plot.layout) return;
    const [from, to] = plot.layout.xaxis.range;
    const width = Math.min((to - from) * factor, whole[1] - whole[0]);
    Plotly.relayout(plot, { "xaxis.range": within(whole, (from + to - width) / 2 + shift * width, width) });
  }
  const button = (text, label, ...how) => h("button", { "aria-label": label, onclick: () => move(...how) }, text);
  const buttons = [button("+", "Zoom in", 0.4), button("−", "Zoom out", 2.5), button("←", "Earlier", 1, -0.5), button("→", "Later", 1, 0.5), button("Reset", "Reset", Infinity)];
  const { step, rank } = events[0];
  const which = `${step == null ? "The window" : `Step ${step}`}${rank == null ? "" : ` of rank ${rank}`}. Drag across it to zoom, and click a kernel or an operator to follow it.`;
  return [h(".controls", h("span", { style: "display: flex; gap: 4px" }, buttons), h("span.soft", which)), plot, legend(kinds)];
}

runPanel({
  title: "Timeline of a typical step",
  tip: "A rank's step of median length. The host's lanes are above and the GPU's streams below; a gap in every stream is idle time.",
  menu: "Timeline",
  when: hasFiguresOffIpu,
  missing: (run) => (run.system.read_from || run.record.profiler === "ncu" ? needsGpuTrace(run) : "No events were recorded. Add torch or nsys to `profilers`."),
  draw(run) {
    const ranks = [...grouped(run.table("timeline"), (event) => event.rank)].sort(([a], [b]) => a - b);
    const nameOf = ([rank]) => `${rank}${rank === run.metrics.straggler_rank ? " (straggler)" : ""}`;
    const fewer = run.metrics.ranks > ranks.length && h("p.soft", `${ranks.length} of the ${run.metrics.ranks} ranks have a timeline here.`);
    return ranks.length > 0 && [chosen("Rank", ranks, nameOf, ([, events]) => timeline(run, events)), fewer, run.leftOut("timeline")];
  },
});
