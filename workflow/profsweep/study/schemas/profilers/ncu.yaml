# JSON Schema for the `ncu` block of config.yaml.
type: object
properties:
  executable: {type: string, minLength: 1}
  # How many of the traced run's costliest kernels are measured, and how many launches in all.
  kernels: {type: integer, minimum: 1}
  launches: {type: integer, minimum: 1}
  extra_args: {type: array, items: {type: string}}
