// Brought traces may be of any programs, so each gets its own advice.

studyPanel({
  title: "What to fix first in each trace",
  tip: "The finding that could save the largest share of each trace's time. Its run has the others.",
  menu: "Findings",
  when: (study) => study.severalTraces,
  draw({ runs, firstFixes }) {
    function firstFix(metrics) {
      const { title, why } = withoutFindings(metrics);
      return firstFixes.find((fix) => fix.run === metrics.run) ?? { run: metrics.run, title, evidence: why };
    }
    const rows = runs.filter(isGood).map(firstFix);
    const cells = {
      run: (row) => h("td.text", runLink(row.run)),
      title: (row) => h("td", row.id ? link(row.run, { at: "findings" }, row.title) : row.title),
      saving_pct: (row) => h("td.number", cellText("saving_pct", row.saving_pct), fromFewSteps(row) && h("div.soft", fromFewSteps(row))),
      evidence: proseCell("evidence"),
    };
    const own = { title: ["Fix first", meaningOf("title")], saving_pct: ["Saves up to", meaningOf("saving_pct")] };
    return rows.length > 0 && dataTable(rows, { keys: ["run", "title", "saving_pct", "evidence"], cells, own, search: rows.length > 20 });
  },
});
