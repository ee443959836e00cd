# JSON Schema for the `analysis` block of config.yaml. Changing it redoes the analysis, never a capture.
type: object
x-not-captured: true
properties:
  window: {type: string, enum: [steps, gpu]}
  key_node: {type: string, minLength: 1}
  iter_start: {type: integer, minimum: 0}
  iter_stop: {type: integer, minimum: 0}
