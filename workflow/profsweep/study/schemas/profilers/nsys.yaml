# JSON Schema for the `nsys` block of config.yaml. A key is the option of `nsys profile` with that name.
title: "Options of Nsight Systems. profsweep sets the output, capture range, delay and duration itself"
type: object
properties:
  trace: {type: array, minItems: 1, items: {type: string}, default: [nvtx, cuda, cudnn, cublas],
    title: What to trace; `nvtx` is always added}
  sample: {type: string, default: none, title: As in `nsys profile`}
  cuda_memory_usage: {type: boolean, title: As in `nsys profile`}
  cuda_graph_trace: {type: string, enum: [graph, node], title: As in `nsys profile`}
  gpu_metrics_devices: {type: string, title: As in `nsys profile`}
  force_overwrite: {type: boolean, title: As in `nsys profile`}
  stats: {type: boolean, title: As in `nsys profile`}
  extra_args: {type: array, items: {type: string}, title: Its other options}
  # Ours: which nsys to run, and whether the probe turns on the framework's operator ranges, with their shapes.
  executable: {type: string, minLength: 1, title: Its name or path}
  operator_ranges: {type: boolean, title: "If false, the probe turns on no operator ranges"}
  record_shapes: {type: boolean, title: Puts input shapes in those ranges}
