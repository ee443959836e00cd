// What `profsweep tune` found: the answer, the edits, and every trial.

const TONES = { confirmed: "good", kept: "good", advice: "warn", changed_training: "warn", failed: "bad" };
const texts = { verdict: (row) => spaced(row.verdict) };
const cells = {
  verdict: (row) => h("td", h(`span.pill.${TONES[row.verdict] ?? "unknown"}`, spaced(row.verdict))),
  run: (row) => h("td", row.run && runLink(row.run, "open")),
  edit: (row) => h("td.prose", h("code", row.edit)),
  remedies: proseCell("remedies"),
  reason: proseCell("reason"),
};

studyPanel({
  kind: "hero",
  menu: "Tuning",
  when: (study) => Boolean(study.tuning),
  draw({ tuning, command }) {
    const keys = tuning.edits.columns.filter((key) => key !== "remedies");
    return [
      h("h1", withCode(tuning.answer)),
      tuning.edits.data.length > 0 && dataTable(records(tuning.edits), { id: "edits", keys, cells, own: tuning.edits.own, search: false }),
      notes("warn", tuning.cautions),
      h("p.soft", `${number(tuning.minutes)} minutes of trials · `, h("code", command)),
    ];
  },
});

studyPanel({
  title: "Trials",
  tip: "Each trial adds one change to the best setting before it. Only the last row's fresh runs confirm a gain.",
  menu: "Trials",
  when: (study) => Boolean(study.tuning),
  draw({ tuning: { trials } }) {
    const keys = unique(["remedies", "verdict", "speedup", "reason", ...trials.columns]);
    return dataTable(records(trials), { keys, cells, texts, own: trials.own, page: 30 });
  },
});
