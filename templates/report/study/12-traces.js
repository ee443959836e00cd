// Brought traces may be of any programs, so each gets its own advice.

studyPanel({
  title: "What to fix first in each trace",
  tip: "The finding that could save the largest share of each trace's time. Its run has the others.",
  menu: "Findings",
  when: (study) => study.severalTraces,
  draw({ runs, firstFixes }) {
    const rows = runs.filter(isGood).map(({ run }) => ({ run, title: "Nothing worth fixing was found", ...firstFixes.find((fix) => fix.run === run) }));
    const cells = {
      run: (row) => h("td.text", runLink(row.run)),
      title: (row) => h("td", row.id ? link(row.run, { at: "findings" }, row.title) : row.title),
      evidence: (row) => h("td.prose", row.evidence),
    };
    const own = { title: ["Fix first", meaningOf("title")], saving_pct: ["Saves up to", meaningOf("saving_pct")] };
    return rows.length > 0 && dataTable(rows, { keys: ["run", "title", "saving_pct", "evidence"], cells, own, meter: "saving_pct", search: rows.length > 20 });
  },
});
