// Each shape of the matrix work against the GPU's limits.

const KINDS = { matmul: "compute", convolution: "tensor", attention: "data" };

function roofs(rows, peaks) {
  const intensities = rows.map((row) => row.flop_per_byte);
  return unique(rows.map((row) => row.precision)).filter((precision) => peaks[precision] && peaks.gb_per_s).map((precision) => {
    const ridge = (1000 * peaks[precision]) / peaks.gb_per_s;
    const x = [Math.min(...intensities, ridge) / 2, ridge, 2 * Math.max(...intensities, ridge)];
    return {
      type: "scatter", mode: "lines+text", x, y: x.map((at) => Math.min(peaks[precision], (at * peaks.gb_per_s) / 1000)),
      text: ["", "", literal(`${precision}: ${peaks[precision]}`)], textposition: "top left", cliponaxis: false,
      line: { color: colour("soft"), width: 1.5 }, hoverinfo: "skip",
    };
  });
}

function roofline(run, rows, peaks) {
  const longest = Math.max(...rows.map((row) => row.gpu_ms));
  const describe = (row) => hover(`${row.op} in ${row.precision}`, row.shapes, `${number(row.tflops)} TFLOP/s in ${duration(row.gpu_ms)}`);
  const dots = {
    type: "scatter", mode: "markers", x: rows.map((row) => row.flop_per_byte), y: rows.map((row) => row.tflops), hovertext: rows.map(describe),
    marker: { size: rows.map((row) => 6 + 20 * Math.sqrt(row.gpu_ms / longest)), color: rows.map((row) => colour(KINDS[row.kind])), opacity: 0.75 },
  };
  // The lines of the roofs have points too.
  const click = ({ data, pointIndex }) => data.mode === "markers" && hasOperator(run, rows[pointIndex].op) && pick(run, "shape", shapeOf(rows[pointIndex]));
  const axis = (title) => ({ ...axisTitle(title), type: "log", dtick: 1 });
  return [
    legend(unique(rows.map((row) => row.kind)).map((kind) => ({ label: kind, colour: KINDS[kind] }))),
    chart([...roofs(rows, peaks), dots], { height: 320, click, xaxis: axis("FLOP a byte"), yaxis: axis("TFLOP/s"), margin: { l: 8, r: 12, t: 22, b: 8 } }),
  ];
}

runPanel({
  title: "Roofline",
  tip: "A shape under the slope is limited by the memory's bandwidth, and one under the flat part by the dense peak. Larger dots take more time.",
  menu: "Roofline",
  when: (run) => run.table("roofline").length > 0,
  draw(run) {
    const { peaks, uncounted_pct: uncounted } = run.system;
    const timed = run.table("roofline").filter((row) => row.tflops > 0 && row.flop_per_byte > 0);
    const keys = ["op", "gpu_ms", "roof_pct", "bound", "shapes", "precision", "calls", "gflop", "tflops", "peak_pct"];
    const op = (row) => h("td.text", { title: row.op }, hasOperator(run, row.op) ? pickLink(run.record.run, "shape", shapeOf(row), row.op) : row.op);
    return [
      uncounted > 0 && empty(`The run has no total, since ${roughly(uncounted)} of its matrix work's time is in calls that cannot be counted.`),
      run.metrics.gpu_name && !peaks && empty("This GPU's peaks are not known. Give them under `analysis.peaks`."),
      timed.length > 0 && roofline(run, timed, peaks ?? {}),
      runTable(run, "roofline", run.table("roofline"), { id: "shapes", keys, cells: { op }, meter: timed.length ? "gpu_ms" : "gflop", page: 6, search: false }),
    ];
  },
});
