// Memory, power and load over the window.

const MOST_LINES = 8;
const NO_MEMORY = "For device memory, capture a GPU run with `torch: {profile_memory: true}` or `nsys: {cuda_memory_usage: true}`.";
const NO_POWER = "Power is sampled when profsweep makes the capture on a node with NVML or nvidia-smi.";

/** A line for each device or rank, or nothing if the column is empty. */
function overTime(rows, key, time, title) {
  const nameOf = (row) => [row.rank != null && `rank ${row.rank}`, row.rank == null && row.host, row.device != null && `GPU ${row.device}`].filter(Boolean).join(", ");
  const series = grouped(rows.filter((row) => row[key] != null), nameOf);
  if (!series.size) return null;
  const shown = new Map([...series].slice(0, MOST_LINES));
  const unit = time === "time_s" ? "s" : "ms";
  const style = (points) => ({ mode: points.length > 30 ? "lines" : "lines+markers" });
  const traces = lines(shown, (row) => row[time], (row) => row[key], (row) => [`${figure(key, row[key])} at ${number(row[time])} ${unit}`], style);
  return titled(term(key, title ?? headingOf(key)), [
    chart(traces, { height: 190, xaxis: axisTitle(`${unit} from the window's start`), yaxis: { rangemode: "tozero" } }),
    seriesLegend([...shown.keys()]),
    series.size > shown.size && h("p.soft", `The first ${shown.size} of ${series.size}.`),
  ]);
}

runPanel({
  title: "Memory and power over time",
  tip: "Tensor memory comes from the trace or the probe. The rest is sampled beside the capture.",
  menu: "Memory",
  when: hasFiguresOffIpu,
  missing: `${NO_MEMORY} ${NO_POWER}`,
  draw(run) {
    const sampled = (key, title) => overTime(run.table("samples"), key, "time_s", title);
    const tensors = overTime(run.table("memory"), "allocated_mb", "time_ms");
    const device = sampled("gpu_memory_mb", "GPU memory in use, MB");
    const power = sampled("power_w");
    const others = ["gpu_util_pct", "temperature_c", "cpu_pct", "host_memory_mb"].map((key) => sampled(key));
    const charts = [tensors, device, power, ...others].filter(Boolean);
    const missing = [!tensors && !device && NO_MEMORY, !power && NO_POWER].filter(Boolean);
    return charts.length > 0 && [h(".multiples", charts), missing.length > 0 && empty(missing.join(" ")), run.leftOut("memory"), run.leftOut("samples")];
  },
});
