// The five objectives of GPU tuning. `good` and `fair` are rules of thumb, and the tips say so.

// Counters of fewer kernels than this do not speak for the run.
const MOSTLY_MEASURED_PCT = 50;

function limiter(run) {
  const limited = run.table("kernels").filter((kernel) => kernel.occupancy_pct < 50 && kernel.limiter && kernel.limiter !== "none" && kernel.family !== "communication");
  const [worst] = [...grouped(limited, (kernel) => kernel.limiter)].sort((a, b) => total(b[1], "total_ms") - total(a[1], "total_ms"));
  return worst ? `; limited most by ${worst[0].replace("_", " ").replace("grid", "small grids")}` : "";
}

const beside = (label, value) => (value == null ? "" : `; ${label} ${percent(value)}`);

/** `basis` says how the trace's figure is got. `counter` is Nsight Compute's, which takes its place. */
const OBJECTIVES = [
  {
    name: "Hide memory latency", good: 95, fair: 80, basis: "Measured in the trace",
    tip: "Share of the window in which the GPU is held up neither by a copy nor by waiting for data.",
    value: ({ exposed_copy_pct: copies, data_wait_pct: wait }) => (copies == null || wait == null ? null : 100 - copies - wait),
    of: "of the time is free of copies and data waits",
    more: ({ metrics }) => beside("copies hidden:", metrics.copy_overlap_pct),
    partly: ({ exposed_copy_pct: copies }) => copies != null && `Copies hold it up for ${percent(copies)} of the time. The wait for data is unknown, since the trace does not mark the loader.`,
  },
  {
    name: "Use the tensor cores", good: 40, fair: 15, key: "tensor_core_pct", basis: "Estimated from kernel names", missing: needsKernelNames,
    of: "of compute-kernel time",
    more: ({ metrics }) => beside("unknown:", metrics.tensor_core_unknown_pct >= 1 ? metrics.tensor_core_unknown_pct : null) + beside("counter, with idle time:", metrics.counter_tensor_active_pct),
    counter: { key: "tensor_active_pct", of: "of the kernels' cycles", more: null, beside: "By kernel, as measured or else named" },
  },
  {
    name: "Occupancy of 50% or more", good: 50, fair: 25, key: "occupancy_pct", basis: "Estimated from launch shapes",
    of: "of the most resident threads",
    more: (run) => (run.metrics.occupancy_pct < 50 ? limiter(run) : "") + beside("counter, with idle time:", run.metrics.counter_warps_in_flight_pct),
    counter: { key: "achieved_occupancy_pct", of: "of the most resident threads" },
  },
  {
    name: "Use shared memory", good: 50, fair: 20, key: "shared_memory_pct", basis: "Estimated from launch shapes",
    of: "of compute-kernel time is in kernels that use it",
    // More traffic is not better in itself.
    counter: { key: "shared_pipe_pct", of: "of its peak traffic", good: null },
  },
  {
    name: "Keep the GPU usefully busy", good: 80, fair: 50, key: "useful_gpu_pct", basis: "Measured in the trace",
    of: "of the time, without mere data movement",
    more: ({ metrics }) => beside("utilisation:", metrics.gpu_util_pct),
  },
];

/** The objective with the better of its two figures, and a word on the other. */
function bestKnown(objective, metrics) {
  const [measured, estimated, share] = [metrics[objective.counter?.key], metrics[objective.key], metrics.measured_kernel_pct];
  if (measured == null) return objective;
  const cover = share == null ? "" : ` for ${roughly(share)} of kernel time`;
  if (share < MOSTLY_MEASURED_PCT && estimated != null) return { ...objective, other: `Measured${cover}: ${percent(measured)} ${objective.counter.of}.` };
  const other = estimated != null && `${objective.counter.beside ?? objective.basis}: ${percent(estimated)} ${objective.of}.`;
  return { ...objective, ...objective.counter, basis: `Measured by Nsight Compute${cover}`, other };
}

function tile(run, { name, good, fair, key, basis, other, tip = meaningOf(key), value: read = (metrics) => metrics[key], of, more, partly, missing = needsGpuTrace }) {
  const value = read(run.metrics);
  const graded = value >= good ? ["good", "met"] : value >= fair ? ["warn", "short"] : ["bad", "missed"];
  const [tone, verdict] = value == null ? ["unknown", "unknown"] : good == null ? ["unknown", "no target"] : graded;
  return h(
    ".tile",
    h("h3", explained(name, good == null ? tip : `${tip} As a rule of thumb, met from ${good}% and missed under ${fair}%.`)),
    h(".figure", value == null ? "–" : percent(value), h(`span.pill.${tone}`, verdict)),
    h("p.soft", value == null ? partly?.(run.metrics) || explained("not in this trace", missing(run)) : [of, more?.(run)]),
    value != null && h("p.soft.basis", h("b", `${basis}.`), other && ` ${other}`),
  );
}

runPanel({
  title: "Scorecard",
  tip: "Five objectives for a training step on a GPU. The findings say which misses cost time.",
  when: hasFiguresOffIpu,
  missing: needsGpuTrace,
  draw: (run) => (onGpu(run) || hasCounters(run)) && h(".tiles", OBJECTIVES.map((objective) => tile(run, bestKnown(objective, run.metrics)))),
});
