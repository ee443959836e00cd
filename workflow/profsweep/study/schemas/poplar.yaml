# JSON Schema for the `poplar` block of config.yaml, which holds under every profiler.
title: "For IPUs, under every profiler"
type: object
properties:
  sdk: {type: string, minLength: 1, title: "The SDK's folder or enable script, sourced before `setup`"}
  ipus_per_replica: {type: integer, minimum: 1, title: IPUs for each replica of `poprun`; 1 unless set}
  poprun_args: {type: array, items: {type: string}, title: Other options of `poprun`}
