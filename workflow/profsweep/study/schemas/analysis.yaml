# JSON Schema for the `analysis` block of config.yaml. Changing it redoes the analysis, never a capture.
title: A change here queues no capture
type: object
x-not-captured: true
properties:
  window: {type: string, enum: [steps, gpu], title: "The selected steps, or each GPU's first activity to its last"}
  key_node: {type: string, minLength: 1, title: The range or operator that ends a step}
  iter_start: {type: integer, minimum: 0, title: "The first and last step to use, counted from 0"}
  iter_stop: {type: integer, minimum: 0, title: "The first and last step to use, counted from 0"}
  # By a part of the GPU's name: dense TFLOP/s in each precision, and the memory's bandwidth.
  peaks:
    title: "Dense TFLOP/s and bandwidth by a part of the GPU's name, as in `RTX 4090: {bf16: 165.2, gb_per_s: 1008}`"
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
