// What a study predicted for this program, beside what happened.

studyPanel({
  title: "Against the prediction",
  tip: "While the job runs, its whole training is what it has taken so far, and the rest at today's speed.",
  width: 5,
  draw({ watched: { prediction, predictedIn } }) {
    if (!prediction) return null;
    const [headings, ...rows] = prediction;
    const cells = (row, tag) => h("tr", row.map((text, place) => h(place ? `${tag}.number` : "td", text)));
    return [h(".scroll", h("table", h("thead", cells(headings, "th")), h("tbody", rows.map((row) => cells(row, "td"))))), h("p.soft", `From ${predictedIn}.`)];
  },
  missing: "No study near the job has timed this program with as many ranks. `profsweep run` makes a prediction.",
});
