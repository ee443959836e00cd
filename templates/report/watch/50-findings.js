// The usual findings, for the whole job.

function drawFinding({ id, title, saving_pct, evidence, lines, advice }) {
  const saving = saving_pct == null ? "saving not measurable" : ["saves up to", h("b", roughly(saving_pct))];
  const words = [h("h3", title), h("p", withCode(evidence)), lines && h("p", "At ", h("code", lines)), h("p.soft", withCode(advice))];
  return h(".finding", { "data-finding": id }, h(".saving", saving), h("div", { style: "grid-column: 2 / -1" }, words));
}

studyPanel({
  title: "Recommendations",
  tip: "Ranked by the share of the job that a fix could save at most. They are in findings.csv.",
  menu: "Findings",
  when: ({ watched }) => known(watched.course, "step_ms_mean"),
  draw: ({ watched: { findings } }) =>
    findings.length ? findings.map(drawFinding) : empty("Nothing worth fixing was found in what can be seen without a trace. `profsweep run` takes one."),
});
