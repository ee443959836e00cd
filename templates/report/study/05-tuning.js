// What `profsweep tune` found: the answer, the edits, and every trial.

const TONES = { confirmed: "good", kept: "good", advice: "warn", changed_training: "warn", failed: "bad" };
const prose = (key) => (row) => h("td.prose", row[key]);
const cells = {
  verdict: (row) => h("td", h(`span.pill.${TONES[row.verdict] ?? "unknown"}`, row.verdict.replaceAll("_", " "))),
  run: (row) => h("td", row.run && runLink(row.run, "open")),
  edit: (row) => h("td.prose", h("code", row.edit)),
  remedies: prose("remedies"),
  reason: prose("reason"),
};

studyPanel({
  kind: "hero",
  menu: "Tuning",
  when: (study) => Boolean(study.tuning),
  draw({ tuning, command }) {
    const own = { speedup: ["Share, ×", "Its share of the confirmed speed-up. The shares multiply to that."] };
    const keys = tuning.edits.columns.filter((key) => key !== "remedies");
    return [
      h("h1", tuning.answer),
      tuning.edits.data.length > 0 && dataTable(records(tuning.edits), { id: "edits", keys, cells, own, search: false }),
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
  draw: ({ tuning }) => dataTable(records(tuning.trials), { cells, page: 30 }),
});
