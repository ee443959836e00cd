// An axis that changes the work itself has no winner. What it costs is shown instead.

function growth([axis, rows]) {
  const series = grouped(rows, (row) => row.series);
  const values = unique(rows.map((row) => row.value));
  const xaxis = { ...namedAxis(values, 24), ...axisTitle(axis), range: [-0.3, values.length - 0.7] };
  function plot(key, ratio) {
    const describe = (row) => [`${axis}: ${row.value}`, figure(key, row[key]), row[ratio] && `${number(row[ratio])} times the first`];
    const traces = lines(series, (row) => values.indexOf(row.value), (row) => row[key], describe);
    const missing = "Device memory was not recorded. The probe records it for PyTorch on a GPU.";
    return titled(term(key, headingOf(key)), known(rows, key) ? chart(traces, { xaxis, yaxis: { rangemode: "tozero" } }) : empty(missing));
  }
  const table = rows.map(({ value, series, ...figures }) => ({ [`param.${axis}`]: value, setting: series, ...figures }));
  return [
    seriesLegend([...series.keys()]),
    h(".halves", plot("step_ms_mean", "time_ratio"), plot("peak_memory_mb", "memory_ratio")),
    dataTable(table, { id: "growth", keys: Object.keys(table[0]).filter((key) => key !== "axis"), search: false, page: 8 }),
  ];
}

studyPanel({
  title: "What more work costs",
  tip: "A compare_within axis changes the work itself, so its values are not ranked against each other.",
  menu: "Growth",
  when: (study) => study.growth.length > 0,
  draw: (study) => chosen("Along", [...grouped(study.growth, (row) => row.axis)], ([axis]) => axis, growth),
});
