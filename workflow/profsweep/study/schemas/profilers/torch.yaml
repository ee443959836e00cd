# JSON Schema for the `torch` block of config.yaml. A key is the argument of torch.profiler.profile with that name.
type: object
properties:
  record_shapes: {type: boolean, default: true}
  profile_memory: {type: boolean}
  with_stack: {type: boolean}
  with_flops: {type: boolean}
  with_modules: {type: boolean}
  # Ours: whether allocations on the GPU are recorded with their lines.
  memory_snapshot: {type: boolean}
  # Ours: the program runs its own profiler, and these are the traces that it writes.
  collect: {type: string, minLength: 1}
