# JSON Schema for the `ncu` block of config.yaml.
title: Options of Nsight Compute
type: object
properties:
  executable: {type: string, minLength: 1, title: Its name or path}
  # How many of the traced run's costliest kernels are measured, and how many launches in all.
  kernels: {type: integer, minimum: 1, title: How many of the costliest kernels to measure; 10 unless set}
  launches: {type: integer, minimum: 1, title: The most launches to measure; 300 unless set}
  extra_args: {type: array, items: {type: string}, title: Its other options}
