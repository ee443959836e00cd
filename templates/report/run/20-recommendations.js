runPanel({
  title: "Recommendations",
  tip: "Ranked by the time that a fix could save at most. A busy node and growing memory come first.",
  menu: "Findings",
  when: hasFigures,
  draw(run) {
    if (run.findings.length) return run.findings.map((row) => findingCard({ ...row, run: run.record.run }));
    const { title, why } = withoutFindings(run.metrics);
    return empty(`${title}. ${why}`);
  },
});
