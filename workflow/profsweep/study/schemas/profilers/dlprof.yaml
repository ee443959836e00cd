# JSON Schema for the `dlprof` block of config.yaml. A key is the option of `dlprof` with that name.
title: Options of `dlprof`
type: object
properties:
  mode: {type: string, enum: [pytorch, tensorflow1, tensorflow2, simple], default: pytorch, title: The framework}
  reports:
    title: Those to write besides `summary` and `expert_systems`
    type: array
    items: {type: string, enum: [all, summary, detail, kernel, iteration, tensor, op_type, group_node, expert_systems]}
    default: [detail]
  delay: {type: integer, minimum: 0, description: whole seconds, title: "A window in whole seconds, in place of `steps`"}
  duration: {type: integer, minimum: 1, description: whole seconds, title: "A window in whole seconds, in place of `steps`"}
  key_node: {type: string, minLength: 1, x-not-captured: true, title: "As in `analysis`, over which they win"}
  iter_start: {type: integer, minimum: 0, x-not-captured: true, title: "As in `analysis`, over which they win"}
  iter_stop: {type: integer, minimum: 0, x-not-captured: true, title: "As in `analysis`, over which they win"}
  nsys_opts: {type: string, description: 'options of `nsys profile` in one string',
    title: "Options of `nsys profile`, in one string"}
  force: {type: boolean, default: true, title: "If false, an earlier copy in `output_path` stops the run"}
  output_path: {type: string, minLength: 1, title: Also copies DLProf's files to `<output_path>/<run>/`}
  executable: {type: string, minLength: 1, title: Its name or path}
  extra_args: {type: array, items: {type: string}, title: Its other options}
