// The run's row of summary.csv: the main figures, and the rest on request.

const MAIN = [
  "steps", "step_ms_mean", "mean_error_pct", "steady", "step_ms", "step_ms_max", "samples_per_s", "overhead_pct", "window_ms", "kernel_ms",
  "tflops", "mfu_pct", "gpu_util_pct", "sm_efficiency_pct", "data_wait_pct", "peak_memory_mb", "timing_source", "startup_s", "epoch_s", "total_s",
];
const ELSEWHERE = /^(run|point|repeat|status|profiler|label|param\..*|gpu_name|host|finding.*|warnings|error)$/;

runPanel({
  title: "Performance summary",
  width: 4,
  when: (run) => hasFigures(run) && !run.metrics.tiles_out_of_memory,
  draw({ metrics }) {
    const list = (keys) => facts(keys.map((key) => [term(key), figure(key, metrics[key])]));
    const others = Object.keys(metrics).filter((key) => !MAIN.includes(key) && !ELSEWHERE.test(key) && metrics[key] != null);
    return [list(MAIN), others.length > 0 && disclosure("summary.all", `${others.length} more`, list(others))];
  },
});
