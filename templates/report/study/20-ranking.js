// The settings, fastest first.

const MOST_BARS = 12;

function ranking({ order, metric, profiler }) {
  const shown = order.slice(0, MOST_BARS);
  const furthest = (entry) => Math.max(entry.value, ...entry.repeats);
  const bars = {
    type: "bar", orientation: "h", y: shown.map((_, index) => index), x: shown.map((entry) => entry.value),
    marker: { color: shown.map((entry) => colour(entry.wins ? "compute" : "idle")) },
    hovertext: shown.map((entry) => hover(entry.name, `${labelOf(metric)}: ${figure(metric, entry.value)}`, "Click to open the run")),
  };
  const repeats = shown.flatMap((entry, index) => (entry.repeats.length > 1 ? entry.repeats.map((value) => [value, index]) : []));
  const dots = {
    type: "scatter", mode: "markers", x: repeats.map(([value]) => value), y: repeats.map(([, index]) => index),
    marker: { size: 5, color: colour("text"), opacity: 0.75 }, hoverinfo: "skip",
  };
  const annotations = shown.map((entry, index) => ({
    x: 1, xref: "paper", y: index, text: number(entry.value), xanchor: "right", showarrow: false, font: { color: colour("text") },
  }));
  const better = metric === "samples_per_s" ? "higher" : "lower";
  const remarks = [
    profiler === "none" ? "Timed without a profiler." : `Timed under ${profiler}.`,
    order.filter((entry) => entry.wins).length > 1 && "The coloured bars tie.",
    repeats.length > 0 && "Dots are repeats.",
    order.length > shown.length && `The best ${shown.length} of ${order.length}; the table of runs has all.`,
  ];
  return [
    chart([bars, dots], {
      height: Math.max(230, 56 + 28 * shown.length), bargap: shown.length < 4 ? 0.45 : 0.3, annotations,
      xaxis: { ...axisTitle(`${headingOf(metric)} (${better} is better)`), range: [0, 1.17 * Math.max(...shown.map(furthest))] },
      yaxis: rowsAxis(shown.map((entry) => entry.name), 36),
      click: ({ y }) => go(shown[y].run, {}),
    }),
    h("p.soft", remarks.filter(Boolean).join(" ")),
  ];
}

const contests = (study) => study.answers.filter((answer) => answer.order.length > 1);

studyPanel({
  title: "Ranking",
  tip: "By throughput where samples_per_step is set, on unprofiled runs where there are any, and never across profilers.",
  width: 6,
  menu: "Ranking",
  when: (study) => contests(study).length > 0,
  draw: (study) => chosen("For", contests(study), (answer) => answer.scope, ranking),
});
