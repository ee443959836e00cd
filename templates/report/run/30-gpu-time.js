// Four ways to split the GPU's time. A run without a GPU trace gets one line for all four.

const split = (panel) => runPanel({ width: 3, when: onGpu, missing: needsGpuTrace, ...panel });
const seesKernels = (run) => (run.metrics.tensor_core_pct ?? run.metrics.tensor_core_unknown_pct) != null;

split({
  title: "GPU utilisation",
  tip: `In the centre: ${meaningOf("gpu_util_pct").replace("Share", "the share")} Around it, what fills the window.`,
  menu: "GPU",
  draw({ metrics }) {
    const parts = TIME_PARTS.map((part) => ({ ...part, value: metrics[part.key] })).filter((part) => part.value >= 0.05);
    const busy = metrics.gpu_util_pct;
    // DLProf's reports do not say what happens between kernels.
    const coarse = [{ label: "A kernel runs", colour: "compute", value: busy }, { label: "None runs", colour: "idle", value: 100 - busy }];
    return busy != null && donut(metrics.idle_pct == null ? coarse : parts, percent(busy));
  },
});

split({
  title: "Op GPU time",
  tip: "The operators' GPU time, by whether each call used tensor cores, could have, or could not.",
  missing: (run) => (seesKernels(run) ? needsOperators(run) : needsGpuTrace(run)),
  draw(run) {
    // There are few operator types, so their table is whole where that of the operators may be cut.
    const types = run.table("op_types");
    const parts = [["using_tc_ms", "tensor"], ["eligible_unused_ms", "data"], ["ineligible_ms", "idle"]].map(([key, colour]) => partOf(key, colour, total(types, key)));
    return namesOperators(run) && seesKernels(run) && total(parts, "value") > 0 && donut(parts, duration(total(parts, "value")));
  },
});

split({
  title: "Kernel GPU time",
  tip: "Summed kernel time, by what the kernels do.",
  draw(run) {
    const { kernel_ms, tensor_core_ms, memory_kernel_ms, comm_kernel_ms } = run.metrics;
    const parts = [
      { label: "Using tensor cores", colour: "tensor", value: tensor_core_ms, tip: meaningOf("tensor_core_ms") },
      memory_kernel_ms != null && { label: "Memory kernels", colour: "copy", value: memory_kernel_ms, tip: "Kernels that only move data: transposes, layout changes, copies." },
      comm_kernel_ms > 0 && { label: "Communication", colour: "comm", value: comm_kernel_ms, tip: "Collectives, whose time is mostly waiting." },
      { label: "All other kernels", colour: "compute", value: kernel_ms - tensor_core_ms - memory_kernel_ms - comm_kernel_ms },
    ];
    return seesKernels(run) && kernel_ms > 0 && donut(parts.filter(Boolean), duration(kernel_ms));
  },
});

split({
  title: "Tensor-core efficiency",
  tip: meaningOf("tensor_core_efficiency_pct"),
  missing: (run) => (run.metrics.tensor_core_pct != null ? "No matrix, convolution or attention work was found, so nothing could use tensor cores." : needsKernelNames(run)),
  draw({ metrics: { tensor_core_efficiency_pct: share } }) {
    const parts = [
      { label: "On tensor cores", colour: "tensor", value: share },
      { label: "Rest of the eligible time", colour: "idle", value: 100 - share, tip: "The other GPU time of matrix, convolution and attention operators." },
    ];
    return share != null && donut(parts, percent(share));
  },
});

runPanel({
  title: "GPU time",
  when: (run) => hasFiguresOffIpu(run) && !onGpu(run),
  missing: needsGpuTrace,
  draw: () => null,
});
