// The step, the wait for data, the memory and the GPUs over the job's own time.

const CHARTS = [
  { key: "step_ms_mean", heading: "A step", colour: "compute" },
  { key: "data_wait_ms", heading: "Waiting for data, in a step", colour: "data" },
  { key: "node_memory_mb", heading: "Memory of the fullest node", colour: "comm" },
  { key: "gpu_use_pct", heading: "GPU use", colour: "tensor", most: 100 },
  { key: "gpu_used_mb", heading: "Memory of the fullest GPU", colour: "copy" },
];
// In a job that is longer than three of a unit, the axis counts in it.
const TIME_UNITS = [["days", 86400], ["hours", 3600], ["minutes", 60], ["seconds", 1]];

/** Events that are too close for a number each share a mark. */
function marksOf(events, seconds) {
  const marks = [];
  for (const [index, event] of events.entries()) {
    const [last, sentences] = [marks.at(-1), hover(...event.text.split(/(?<=\.) /))];
    if (last && event.elapsed_s - last.x < 0.015 * seconds) Object.assign(last, { text: `${last.text},${index + 1}`, hovertext: `${last.hovertext}<br>${sentences}` });
    else marks.push({ x: event.elapsed_s, text: String(index + 1), hovertext: sentences });
  }
  return marks;
}

function drawCourse({ course, events, seconds }, { key, heading, colour: name, most }) {
  const [unit, length] = TIME_UNITS.find(([, length]) => seconds > 3 * length) ?? TIME_UNITS.at(-1);
  const traces = [...grouped(course.filter((row) => row[key] != null), (row) => row.start).values()].map((rows) => ({
    type: "scatter", mode: rows.length > 1 ? "lines" : "markers", line: { color: colour(name), width: 2 }, marker: { color: colour(name) },
    x: rows.map((row) => row.elapsed_s / length), y: rows.map((row) => row[key]),
    hovertext: rows.map((row) => hover(figure(key, row[key]), `after ${number(row.elapsed_s / length)} ${unit}`)),
  }));
  const marks = marksOf(events, seconds).map((mark) => ({ ...mark, x: mark.x / length }));
  const drawn = chart(traces, {
    height: 200, zoom: `course-${key}`, hovermode: "x", margin: { l: 80, r: 12, t: 22, b: 8 },
    xaxis: { ...axisTitle(`The job's time, in ${unit}`), range: [0, seconds / length] },
    yaxis: { ...axisTitle(unitOf(key)[1]), rangemode: "tozero", exponentformat: "none", separatethousands: true, ...(most ? { range: [0, most + 2] } : {}) },
    shapes: marks.map(({ x }) => ({ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color: colour("soft"), width: 1, dash: "dot" } })),
    annotations: marks.map((mark) => ({ ...mark, yref: "paper", y: 1, yanchor: "bottom", showarrow: false, font: { color: colour("text") } })),
  });
  return titled(explained(heading, meaningOf(key)), drawn);
}

studyPanel({
  title: "Over the whole job",
  tip: "Time in the queue is left out. The numbers are those of the events above. Drag to zoom. The figures are in course.csv.",
  menu: "Charts",
  draw({ watched }) {
    const shown = CHARTS.filter(({ key }) => known(watched.course, key));
    return shown.length > 0 && [shown.map((one) => drawCourse(watched, one)), !known(watched.course, "gpu_use_pct") && empty("No GPU was seen.")];
  },
  missing: "The job has left no record.",
});
