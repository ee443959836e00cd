# JSON Schema for the `xprof` block of config.yaml. A key is the profiler's option with that name.
type: object
properties:
  host_tracer_level: {type: integer, minimum: 1, maximum: 3}
  python_tracer_level: {type: integer, minimum: 0, maximum: 1}
