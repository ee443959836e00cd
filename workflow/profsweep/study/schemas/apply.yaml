# JSON Schema for the `apply` block of config.yaml: a key for each file in probe/remedies. `false` changes nothing.
type: object
x-config-only: true
properties:
  loader_workers: {type: [integer, boolean], minimum: 0, not: {const: true}, description: a number of processes}
  persistent_workers: {type: boolean}
  pin_memory: {type: boolean}
  threads: {type: [integer, boolean], minimum: 1, not: {const: true}, description: a number of threads}
  debug_off: {type: boolean}
  fused_optimizer: {type: boolean}
  cudnn_benchmark: {type: boolean}
  tf32: {type: boolean}
  bf16: {type: boolean}
  channels_last: {type: boolean}
  compile:
    type: [boolean, string]
    enum: [true, false, default, reduce-overhead, max-autotune, max-autotune-no-cudagraphs]
  ddp: {type: [boolean, integer], minimum: 1, description: 'true, or the megabytes of a bucket'}
