// The answer, before anything else.

const MOST_ANSWERS = 6;

function tally({ runs }) {
  const statuses = [...grouped(runs, (run) => run.status)].filter(([status]) => status !== "ok");
  const troubles = statuses.map(([status, alike]) => `${alike.length} ${spaced(status)}`);
  return count(runs.length, "run") + (troubles.length ? ` (${troubles.join(", ")})` : "");
}

studyPanel({
  kind: "hero",
  when: (study) => !study.tuning || study.answers.length > 0,
  draw(study) {
    const { answers, runs } = study;
    const said = answers.map(({ headline, details, nextStep }) =>
      h("div", h("h1", { style: answers.length > 1 && "font-size: 17px" }, headline), details.map((sentence) => h("p", sentence)), nextStep && h("p.next", withCode(nextStep))),
    );
    const about = [tally(study), ...unique(runs.map((run) => run.gpu_name)), study.site && `site ${study.site}`].filter(Boolean);
    return [
      said.length ? said.slice(0, MOST_ANSWERS) : h("h1", withCode(study.withoutAnswer)),
      said.length > MOST_ANSWERS && disclosure("answers", `${said.length - MOST_ANSWERS} more`, h(".stack", said.slice(MOST_ANSWERS))),
      notes("warn", study.cautions),
      h("p.soft", about.join(" · "), study.command && [" · ", h("code", study.command)]),
    ];
  },
});
