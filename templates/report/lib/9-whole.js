// How long the whole training will take, and what to ask of Slurm.

const knownWholes = (study) => study.wholes.filter((whole) => whole.headline);

function wholeTraining({ headline, request, details, caveats }) {
  const sentences = caveats.map((caveat) => caveat.replace(/\.?$/, "."));
  return h(".stack", h("p.lead", headline), request && h("pre", request.replace(/ {3,}/, "\n")), h("p.soft", withCode(details.join(" "))), notes("warn", sentences));
}

/** The panel, where `applies` says so. */
function wholePanel(applies, studyOf = (study) => study) {
  const wholes = (data) => knownWholes(studyOf(data));
  return { kind: "hero", title: "The whole training", when: (data) => applies(studyOf(data)) && wholes(data).length > 0, draw: (data) => wholes(data).map(wholeTraining) };
}
