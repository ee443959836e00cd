// A bar for each step. Those outside the selected range are hatched.

function bars(run, steps, parts) {
  const [inside, outside] = [true, false].map((selected) => steps.filter((step) => step.selected === selected));
  const trace = (rows, key, marker, describe) => ({
    type: "bar", x: rows.map((step) => step.step), y: rows.map((step) => step[key]), marker,
    hovertext: rows.map((step) => hover(`Step ${step.step}: ${duration(step.step_ms)}`, describe(step))),
  });
  const traces = [
    ...parts.map((part) => trace(inside, part.key, { color: colour(part.colour) }, (step) => `${part.label}: ${duration(step[part.key] ?? 0)}`)),
    trace(outside, "step_ms", { color: colour("line"), pattern: { shape: "/", bgcolor: colour("sunk"), fgcolor: colour("line"), fgopacity: 1 } }, (step) => `Not selected: ${step.note ?? "outside the range"}`),
  ];
  // A warm-up step can be a hundred times the others, and would flatten them.
  const [tallest, tallestInside] = [steps, inside].map((rows) => rows.reduce((most, step) => Math.max(most, step.step_ms), 0));
  const clipped = tallestInside > 0 && tallest > 2 * tallestInside;
  const yaxis = { ...axisTitle("ms"), ...(clipped && { range: [0, 2 * tallestInside] }) };
  const xaxis = { ...axisTitle("Step"), showgrid: false, zeroline: false, tickformat: "d", ...(steps.length <= 20 && { dtick: 1 }) };
  const click = hasStepKernels(run) && (({ x }) => pick(run, "step", x));
  const selection = `Selected: ${unique([inside[0]?.step ?? "none", inside.at(-1)?.step ?? "none"]).join(" to ")}`;
  return [
    legend([...parts, outside.length > 0 && { label: "Not selected (hatched)", colour: "line" }].filter(Boolean)),
    chart(traces, { height: 270, barmode: "stack", bargap: steps.length < 5 ? 0.6 : steps.length > 100 ? 0 : 0.2, xaxis, yaxis, zoom: steps.length > 50 && "steps.zoom", click }),
    h("p.soft", `${selection} (${inside.length} of ${count(steps.length, "step")}). Choose others with --iter-start and --iter-stop.`, clipped && " The tallest hatched bars are cut off.", click && " Click a step for its kernels."),
  ];
}

runPanel({
  title: "Iteration summary",
  tip: "Each step's time on its slowest rank. Only the selected steps count towards the figures.",
  width: 8,
  menu: "Steps",
  when: (run) => hasFigures(run) && !run.metrics.tiles_out_of_memory,
  missing: needsSteps,
  draw(run) {
    // Host phases only launch the work that device events time, so they are no parts of such a step.
    const phases = run.metrics.timing_source === "device_events" ? {} : { forward_ms: "compute", backward_ms: "comm", optimizer_ms: "sync" };
    const host = Object.entries({ data_wait_ms: "data", ...phases }).filter(([key]) => known(run.table("steps"), key)).map(([key, shade]) => partOf(key, shade));
    const rest = (step) => Math.max(0, host.reduce((left, part) => left - (step[part.key] ?? 0), step.step_ms));
    const steps = run.table("steps").map((step) => ({ ...step, rest_ms: rest(step) }));
    const parts = onGpu(run)
      ? [partOf("tensor_core_ms", "tensor"), partOf("other_gpu_ms", "compute"), partOf("idle_ms", "idle")]
      : [...host, { key: "rest_ms", colour: host.length > 1 ? "idle" : "compute", label: host.length ? "The rest" : "Step time" }];
    return steps.length > 0 && [bars(run, steps, parts), run.leftOut("steps")];
  },
});
