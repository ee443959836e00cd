# JSON Schema for the `torch` block of config.yaml. A key is the argument of torch.profiler.profile with that name.
title: Options of the PyTorch profiler
type: object
properties:
  record_shapes: {type: boolean, default: true, title: As in `torch.profiler.profile`}
  profile_memory: {type: boolean, title: As in `torch.profiler.profile`}
  with_stack: {type: boolean, title: As in `torch.profiler.profile`}
  with_flops: {type: boolean, title: As in `torch.profiler.profile`}
  with_modules: {type: boolean, title: As in `torch.profiler.profile`}
  # Ours: whether allocations on the GPU are recorded with their lines.
  memory_snapshot: {type: boolean, title: Records GPU allocations with their lines}
  # Ours: the program runs its own profiler, and these are the traces that it writes.
  collect: {type: string, minLength: 1, title: A pattern for the traces of the program's own profiler}
