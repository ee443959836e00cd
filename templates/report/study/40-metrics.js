// Each metric against a swept parameter.

const FIRST = [
  "samples_per_s", "step_ms_mean", "data_wait_pct", "mfu_pct", "useful_gpu_pct", "peak_memory_mb", "tensor_core_pct", "exposed_comm_pct", "occupancy_pct", "overhead_pct",
  "ipu_compute_pct", "ipu_host_io_pct", "tile_memory_pct",
];
const NOT_METRICS = /^(param\..*|ranks|steady|repeats|failed|place|finding_saving_pct|.*_(std|low|high))$/;
const AT_FIRST = 8;
const MOST_TICKS = 8;
const MOST_BARS = 20;

/** The sweep's axes, and the label; without either, the points themselves. */
function axesOf(study) {
  study.variedAxes ??= variedAxes(study);
  return study.variedAxes;
}

/** A setting without a result has nothing to chart, and so no tick and no entry in a legend. */
const withResults = (study) => study.points.filter((point) => point.repeats);

function variedAxes(study) {
  const [{ axes, within }, points] = [study, withResults(study)];
  const ranked = axes.filter((axis) => !within.includes(axis));
  const varied = [...[...ranked, ...within].map((axis) => `param.${axis}`), "label"].filter((key) => unique(points.map((point) => point[key])).length > 1);
  return varied.length ? varied : ["point"];
}

function multiple(study, metric, axis, profiler) {
  const measured = study.points.filter((point) => point[metric] != null);
  // Brought traces stand side by side whatever made them.
  if (study.fromTraces && !profiler) return measured.length > 0 && titled(term(metric, headingOf(metric)), barsByPoint(measured, metric));
  // A sweep's chart is of one profiler. Unless one is chosen, that is the unprofiled runs wherever they have the figure.
  const byProfiler = grouped(measured, (point) => point.profiler);
  const used = profiler ?? (byProfiler.has("none") ? "none" : [...byProfiler].sort((a, b) => b[1].length - a[1].length)[0]?.[0]);
  if (!byProfiler.has(used)) return null;

  const heading = [term(metric, headingOf(metric)), h("span.soft", { style: "font-weight: 400" }, used === "none" ? " unprofiled" : ` under ${used}`)];
  const points = byProfiler.get(used);
  return titled(heading, axis === "point" ? barsByPoint(points, metric) : linesByAxis(study, points, metric, axis));
}

/** Analysed traces have no parameters, only long names. */
function barsByPoint(points, metric) {
  const shown = points.slice(0, MOST_BARS);
  const [, bars] = stackedRows(shown, shown.map((point) => point.point), [partOf(metric, "compute")], "");
  return [bars, points.length > shown.length && h("p.soft", `The first ${shown.length} of ${points.length}.`)];
}

/** The lowest and the highest of a point's repeats. Nothing with fewer than two. */
function spreadOf(study, point, metric) {
  const keyOf = (row) => JSON.stringify([row.point, row.label, row.profiler]);
  study.repeats ??= grouped(study.runs.filter(isGood), keyOf);
  const values = (study.repeats.get(keyOf(point)) ?? []).map((run) => run[metric]).filter((value) => typeof value === "number");
  return values.length > 1 ? { low: Math.min(...values), high: Math.max(...values) } : null;
}

function linesByAxis(study, points, metric, axis) {
  const values = unique(withResults(study).map((point) => point[axis]));
  if (values.every((value) => Number.isFinite(Number(value)))) values.sort((a, b) => a - b);
  const at = (point) => values.indexOf(point[axis]);
  const series = new Map(seriesNames(study, axis).map((name) => [name, []]));
  for (const point of points.sort((a, b) => at(a) - at(b))) series.get(seriesName(study, axis, point)).push(point);
  const spreads = new Map(points.map((point) => [point, spreadOf(study, point, metric)]));
  const reach = (point, end) => (spreads.get(point) ? Math.abs(spreads.get(point)[end] - point[metric]) : null);
  const whiskers = (rows, index) => ({
    error_y: {
      array: rows.map((row) => reach(row, "high")), arrayminus: rows.map((row) => reach(row, "low")),
      color: colour(seriesColour(index)), thickness: 1, width: 3, visible: rows.some((row) => spreads.get(row)),
    },
  });
  function describe(point) {
    const spread = spreads.get(point);
    return [`${labelOf(axis)}: ${point[axis]}`, figure(metric, point[metric]), spread && `Repeats: ${figure(metric, spread.low)} to ${figure(metric, spread.high)}`];
  }
  const traces = lines(series, at, (point) => point[metric], describe, whiskers);
  const every = Math.ceil(values.length / MOST_TICKS);
  const xaxis = { ...namedAxis(values.map((value, index) => (index % every ? "" : value || "(none)")), 18), ...axisTitle(labelOf(axis)), range: [-0.3, values.length - 0.7] };
  return chart(traces, { height: 190, xaxis, yaxis: { rangemode: "tozero" } });
}

function seriesName(study, axis, point) {
  return axesOf(study).filter((key) => key !== axis).map((key) => `${labelOf(key)}=${point[key]}`).join(", ");
}
const seriesNames = (study, axis) => unique(withResults(study).map((point) => seriesName(study, axis, point)));

studyPanel({
  title: "Metrics",
  tip: "Means over repeats. Where a figure has several repeats, whiskers reach the lowest and the highest.",
  menu: "Metrics",
  when: (study) => unique(withResults(study).map((point) => `${point.point} ${point.label}`)).length > 1,
  draw(study) {
    const numeric = (key) => !NOT_METRICS.test(key) && study.points.some((point) => typeof point[key] === "number");
    const metrics = unique([...FIRST, ...study.points.flatMap(Object.keys)]).filter(numeric);
    const first = Math.max(1, Math.min(AT_FIRST, FIRST.filter(numeric).length));
    const [axes, profilers] = [axesOf(study), unique(withResults(study).map((point) => point.profiler))];
    const body = h(".stack");
    function update() {
      const [axis, profiler] = [axes[picked("metrics.against", axes.map(labelOf))], profilers.find((name) => name === recalled("metrics.profiler"))];
      const charts = (recalled("metrics.all") ? metrics : metrics.slice(0, first)).map((metric) => multiple(study, metric, axis, profiler));
      fill(body, seriesLegend(seriesNames(study, axis)), h(axis === "point" ? ".halves" : ".multiples", charts));
    }
    update();
    const controls = [
      picker("metrics.against", "Against", axes.map(labelOf), update),
      profilers.length > 1 && picker("metrics.profiler", "Profiler", [study.fromTraces ? "all" : "least intrusive", ...profilers], update),
      toggle("metrics.all", `All ${metrics.length} metrics`, "Main metrics", update),
    ];
    return [h(".controls", controls), body];
  },
});
