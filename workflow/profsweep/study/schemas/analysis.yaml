# JSON Schema for the `analysis` block of config.yaml. Changing it redoes the analysis, never a capture.
type: object
x-not-captured: true
properties:
  window: {type: string, enum: [steps, gpu]}
  key_node: {type: string, minLength: 1}
  iter_start: {type: integer, minimum: 0}
  iter_stop: {type: integer, minimum: 0}
  # By a part of the GPU's name: dense TFLOP/s in each precision, and the memory's bandwidth.
  peaks:
    type: object
    additionalProperties:
      type: object
      properties:
        fp64: &rate {type: number, exclusiveMinimum: 0}
        fp32: *rate
        tf32: *rate
        fp16: *rate
        bf16: *rate
        fp8: *rate
        int8: *rate
        gb_per_s: *rate
