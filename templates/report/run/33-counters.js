runPanel({
  title: "Kernel counters",
  tip: "Measured by Nsight Compute, which replays each launch on its own. The times are those of the replays.",
  menu: "Counters",
  when: hasCounters,
  draw(run) {
    const rows = run.table("kernel_counters");
    const keys = ["short_name", ...Object.keys(rows[0]).filter((key) => !key.endsWith("name"))];
    const share = run.metrics.measured_kernel_pct;
    return [
      share != null && h("p", `These kernels take ${percent(share)} of the trace's compute-kernel time.`),
      runTable(run, "kernel_counters", rows, { keys, meter: "total_ms", page: 10, search: rows.length > 14 }),
      run.leftOut("kernel_counters"),
    ];
  },
});
