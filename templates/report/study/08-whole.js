// How long the whole training will take, and what to ask of Slurm.

studyPanel({
  kind: "hero",
  when: (study) => study.wholes.some((whole) => whole.headline),
  draw: ({ wholes }) =>
    wholes.map(({ headline, request, details, caveats }) =>
      h(
        "div",
        h("h2", headline),
        request && h("pre", request.replace(/ {3,}/, "\n")),
        h("p.soft", details.join(" ")),
        notes("warn", caveats),
      ),
    ),
});
