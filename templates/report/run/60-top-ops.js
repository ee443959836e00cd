runPanel({
  title: "Top ten ops",
  tip: "The operators with the most GPU time or, without a GPU trace, the most host time of their own.",
  when: hasFiguresOffIpu,
  missing: needsOperators,
  draw(run) {
    const ops = run.table("ops").slice(0, 10);
    const keys = onGpu(run) ? ["gpu_ms", "tensor_cores", "kernels", "calls", "self_host_ms"] : ["self_host_ms", "host_ms", "calls"];
    return namesOperators(run) && runTable(run, "ops", ops, { keys: ["name", "type", ...keys], meter: keys[0], search: false });
  },
});
