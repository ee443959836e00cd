# JSON Schema for the `dlprof` block of config.yaml. A key is the option of `dlprof` with that name.
type: object
properties:
  mode: {type: string, enum: [pytorch, tensorflow1, tensorflow2, simple], default: pytorch}
  reports:
    type: array
    items: {type: string, enum: [all, summary, detail, kernel, iteration, tensor, op_type, group_node, expert_systems]}
    default: [detail]
  delay: {type: integer, minimum: 0, description: whole seconds}
  duration: {type: integer, minimum: 1, description: whole seconds}
  key_node: {type: string, minLength: 1, x-not-captured: true}
  iter_start: {type: integer, minimum: 0, x-not-captured: true}
  iter_stop: {type: integer, minimum: 0, x-not-captured: true}
  nsys_opts: {type: string, description: 'options of `nsys profile` in one string'}
  force: {type: boolean, default: true}
  output_path: {type: string, minLength: 1}
  executable: {type: string, minLength: 1}
  extra_args: {type: array, items: {type: string}}
