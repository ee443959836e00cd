// How the job stands, or how it ended.

studyPanel({
  kind: "hero",
  draw({ watched: { answer, warnings } }) {
    const [headline, ...rest] = answer;
    return [h("h1", headline), rest.map((sentence) => h("p", withCode(sentence))), notes("warn", warnings)];
  },
});
