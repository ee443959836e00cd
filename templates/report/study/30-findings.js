// What is left to fix in the winner.

const MOST_FINDINGS = 3;

function findings({ findings: rows, order }) {
  if (!rows.length) return h("p.soft", "Nothing worth fixing was found in ", runLink(order[0].run), ".");
  const cards = rows.map((row) => findingCard(row, ["From ", runLink(row.run), "."]));
  const more = cards.splice(MOST_FINDINGS);
  return [cards, more.length > 0 && disclosure("findings.all", `${more.length} more`, h(".stack", more))];
}

studyPanel({
  title: "What to fix next",
  tip: "The findings of the fastest setting, ranked by the share of the whole training that a fix could save at most. Each is from an unprofiled run where that can see it.",
  menu: "Findings",
  when: (study) => study.answers.length > 0 && !study.severalTraces,
  draw: (study) => chosen("For", study.answers, (answer) => answer.scope, findings),
});
