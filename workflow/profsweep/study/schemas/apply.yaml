# JSON Schema for the `apply` block of config.yaml: a key for each file in probe/frameworks/torch/remedies.
# `false` changes nothing.
title: Remedies that the probe applies to a PyTorch program. `false` leaves it as it is
type: object
x-config-only: true
properties:
  loader_workers: {type: [integer, boolean], minimum: 0, not: {const: true}, description: a number of processes,
    title: The loader's `num_workers`}
  validation_workers: {type: [integer, boolean], minimum: 0, not: {const: true}, description: a number of processes,
    title: "The same for each loader that is read under `no_grad`"}
  persistent_workers: {type: boolean, title: Keeps the workers between epochs}
  pin_memory: {type: boolean, title: "Pins the batches, on a GPU"}
  threads: {type: [integer, boolean], minimum: 1, not: {const: true}, description: a number of threads,
    title: The number for `torch.set_num_threads`}
  debug_off: {type: boolean,
    title: "Turns off anomaly detection, `tracemalloc` and debugging variables such as `CUDA_LAUNCH_BLOCKING`"}
  gc_freeze: {type: boolean, title: "`gc.freeze()` as the training begins, so that garbage collections are short"}
  fused_optimizer: {type: boolean, title: "`fused=True`, for PyTorch's own optimizers"}
  cudnn_benchmark: {type: boolean, title: "Lets cuDNN time its algorithms, unless the program wants deterministic ones"}
  tf32: {type: boolean, title: Float32 products on tensor cores}
  bf16: {type: boolean, title: Autocast around the forward pass}
  channels_last: {type: boolean, title: Convolutions' weights in NHWC}
  compile:
    title: "`torch.compile` on the forward pass"
    type: [boolean, string]
    enum: [true, false, default, reduce-overhead, max-autotune, max-autotune-no-cudagraphs]
  ddp: {type: [boolean, integer], minimum: 1, description: 'true, or the megabytes of a bucket',
    title: "`find_unused_parameters=False` and `gradient_as_bucket_view=True`; a number also sets a bucket's MB"}
