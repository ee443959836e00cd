# JSON Schema for the `xprof` block of config.yaml. A key is the profiler's option with that name.
title: Options of XProf
type: object
properties:
  host_tracer_level: {type: integer, minimum: 1, maximum: 3, title: "The detail of host events, from 1 to 3"}
  python_tracer_level: {type: integer, minimum: 0, maximum: 1,
    title: "1 traces each Python call, which slows the steps severalfold"}
