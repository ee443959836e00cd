// What is left to fix in the winner.

const MOST_FINDINGS = 3;

function findings({ findings: rows, order }) {
  if (!rows.length) return h("p.soft", "Nothing worth fixing was found in ", runLink(order[0].run), ".");
  return rows.slice(0, MOST_FINDINGS).map(findingCard);
}

studyPanel({
  title: "What to fix next",
  tip: "The findings of the fastest setting, ranked by the share of step time that a fix could save at most.",
  menu: "Findings",
  when: (study) => study.answers.length > 0,
  draw: (study) => chosen("For", study.answers, (answer) => answer.scope, findings),
});
