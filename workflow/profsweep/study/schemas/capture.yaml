# JSON Schema for the keys of config.yaml that say what to capture and how the program starts.
launcher: {type: string, enum: [auto, none, srun, torchrun, mpi, poprun], default: auto, title: What starts the ranks}
steps:
  title: "The window: `auto` unless set, `epoch`, or these keys"
  type: [object, string]
  pattern: '^(auto|epoch)\Z'
  description: '`auto`, {skip: 5, record: 10}, `epoch`, or {delay: 5, duration: 30} in seconds'
  properties:
    skip: {type: integer, minimum: 0, title: Steps before a fixed window; 5 if only `record` is set}
    record: {type: integer, minimum: 1, title: Steps in it; 10 if only `skip` is set}
    epoch: {type: boolean, title: Records until the first epoch ends}
    delay: {type: number, minimum: 0, title: Seconds from the program's start to a window by the clock}
    duration: {type: number, exclusiveMinimum: 0, title: That window's seconds}
    marker: {type: string, pattern: '^[\w./-]+:[\w.]+\Z', description: 'module:function',
      title: "The `module:function` that makes one step"}
capture:
  title: What the probe does
  type: object
  properties:
    trace_ranks: {type: array, minItems: 1, items: {type: integer, minimum: 0},
      title: Traces only these ranks; the others are still timed}
    sample_seconds: {type: number, minimum: 0, title: The interval of GPU and host samples; 0 for none}
    stepless_seconds: {type: number, minimum: 0, x-not-captured: true,
      title: "How long a model may run with no step; 30 unless set, and 0 for no limit"}
    divert_checkpoints: {type: boolean, title: "If false, checkpoints go where the program puts them"}
    lines: {type: boolean, title: "If false, lines are not sampled"}
    inspect: {type: boolean, title: "If false, there are no steps after the window"}
    secrets: &variables
      title: More variables that hold credentials
      type: array
      items: {type: string, pattern: '^[A-Za-z_][A-Za-z0-9_]*\Z', description: the name of a variable}
    not_secrets: {<<: *variables, title: Variables that only look as if they did}
