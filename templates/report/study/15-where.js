// A study of one setting has nothing to rank.

studyPanel({
  title: "Where the time goes",
  tip: "Lines are those of your own code, each with the libraries that it calls.",
  menu: "Code",
  when: (study) => Boolean(study.only) && (hasBreakdown(study.only) || study.only.table("phases").length > 0),
  draw: (study) => [whereTimeGoes(study.only), h("p.soft", "From ", runLink(study.onlyRun), ".")],
});
