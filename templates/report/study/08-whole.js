// How long the whole training will take, and what to ask of Slurm.

const timed = ({ wholes }) => wholes.filter((whole) => whole.headline);

function drawWhole({ headline, request, details, caveats }) {
  const sentences = caveats.map((caveat) => caveat.replace(/\.?$/, "."));
  return h(".stack", h("p.lead", headline), request && h("pre", request.replace(/ {3,}/, "\n")), h("p.soft", details.join(" ")), notes("warn", sentences));
}

const panel = { kind: "hero", title: "The whole training" };
studyPanel({ ...panel, when: (study) => timed(study).length > 0, draw: (study) => timed(study).map(drawWhole) });
// A study of one run opens on that run's page.
runPanel({ ...panel, when: ({ study }) => study.runs.length === 1 && timed(study).length > 0, draw: ({ study }) => timed(study).map(drawWhole) });
