// Where each traced setting's time goes.

const MOST_ROWS = 40;
const traced = (study) => study.points.filter((point) => point.compute_pct != null);

function shares([, points]) {
  const shown = points.slice(0, MOST_ROWS);
  const names = shown.map((point) => point.point);
  return [stackedRows(shown, names, TIME_PARTS, "% of the window"), points.length > shown.length && h("p.soft", `The first ${shown.length} of ${points.length}; points.csv has all.`)];
}

studyPanel({
  title: "Where the GPU's time goes",
  tip: "Each instant is counted once, so a bar adds up to 100%.",
  when: (study) => traced(study).length > 1,
  draw: (study) => study.fromTraces ? shares([null, traced(study)]) : chosen("Profiler", [...grouped(traced(study), (point) => point.profiler)], ([profiler]) => profiler, shares),
});
