// The comparison of the fastest setting with one that it beats.

const COLOURS = { compute: "compute", communication: "comm", copies: "copy", data_loading: "data", launch: "launch", synchronisation: "sync" };

function why(study, { why, rival, order, explained }) {
  if (!explained) return empty("Left out to keep the report quick to write. Give two run folders to profsweep compare.");
  if (!why) return empty("The traced runs of these two settings show no gain to explain.");
  const { causes } = why.explanation;
  const ordered = Object.keys(study.causeWords).flatMap((name) => causes.filter((cause) => cause.name === name));
  const parts = ordered.map(({ name }) => ({ key: `${name}_ms`, label: study.causeWords[name].replace(/^./, (first) => first.toUpperCase()), colour: COLOURS[name] ?? "idle" }));
  const rows = ["base_ms", "new_ms"].map((side) => Object.fromEntries(ordered.map((cause) => [`${cause.name}_ms`, cause[side]])));
  const savers = why.savers.map((move) => [shortened(move.name, 56), `${number(move.base_ms)} → ${number(move.new_ms)} ms`]);
  const unit = why.samples ? `ms for ${count(why.samples, "sample")}` : "ms a step";
  return [
    h("p", `${order[0].name} against ${rival}. ${why.sentence || "The time is not split by cause."}`),
    stackedRows(rows, [rival, order[0].name], parts, `${unit}, ${why.profiler === "none" ? "without a profiler" : `under ${why.profiler}`}`),
    titled(`The ${why.kind} that saved most`, facts(savers)),
    why.profiler === "none" && h("p.soft", withCode("Add torch or nsys to `profilers` to see operators and kernels too.")),
  ];
}

const contests = (study) => study.answers.filter((answer) => answer.rival);

studyPanel({
  title: "Why it wins",
  tip: "The fastest setting against the sweep's first point, or where that wins or ties, against the best of the others. `profsweep compare` gives the full account.",
  width: 6,
  when: (study) => contests(study).length > 0,
  draw: (study) => chosen("For", contests(study), (answer) => answer.scope, (answer) => why(study, answer)),
});
