runPanel({
  title: "Where the time goes",
  tip: "Lines are those of your own code, each with the libraries that it calls.",
  menu: "Code",
  when: hasBreakdown,
  draw: whereTimeGoes,
});
