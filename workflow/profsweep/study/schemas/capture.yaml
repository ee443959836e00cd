# JSON Schema for the keys of config.yaml that say what to capture and how the program starts.
# The keys within `steps` and `capture` are declared in probe/job.py.
launcher: {type: string, enum: [auto, none, srun, torchrun, mpi, poprun], default: auto, title: What starts the ranks}
steps:
  title: "The window: `auto` unless set, `epoch`, or these keys"
  type: [object, string]
  pattern: '^(auto|epoch)\Z'
  description: '`auto`, {skip: 5, record: 10}, `epoch`, or {delay: 5, duration: 30} in seconds'
capture:
  title: What the probe does
  type: object
