# JSON Schema for the keys of config.yaml that say what to capture and how the program starts.
launcher: {type: string, enum: [auto, none, srun, torchrun, mpi, poprun], default: auto}
steps:
  type: [object, string]
  pattern: '^(auto|epoch)\Z'
  description: '`auto`, {skip: 5, record: 10}, `epoch`, or {delay: 5, duration: 30} in seconds'
  properties:
    skip: {type: integer, minimum: 0}
    record: {type: integer, minimum: 1}
    epoch: {type: boolean}
    delay: {type: number, minimum: 0}
    duration: {type: number, exclusiveMinimum: 0}
    marker: {type: string, pattern: '^[\w./-]+:[\w.]+\Z', description: 'module:function'}
capture:
  type: object
  properties:
    trace_ranks: {type: array, minItems: 1, items: {type: integer, minimum: 0}}
    sample_seconds: {type: number, minimum: 0}
    stepless_seconds: {type: number, minimum: 0, x-not-captured: true}
    divert_checkpoints: {type: boolean}
    lines: {type: boolean}
    inspect: {type: boolean}
    secrets: &variables
      type: array
      items: {type: string, pattern: '^[A-Za-z_][A-Za-z0-9_]*\Z', description: the name of a variable}
    not_secrets: *variables
