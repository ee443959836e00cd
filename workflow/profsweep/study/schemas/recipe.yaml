# JSON Schema for the keys that only a site recipe has. A recipe also takes most keys of config.yaml.
version: {type: integer, minimum: 1, x-fixed: true, title: "Required, and 1"}
description: {type: string, x-fixed: true, title: One line for `profsweep sites`}
confirmed: {type: boolean, x-fixed: true, title: Whether it has been tried on site}
extends: {type: string, minLength: 1, x-fixed: true, title: Another recipe's name or path}
hosts: {type: array, items: {type: string, minLength: 1}, x-fixed: true, title: Shell patterns for the host name}
detect:
  title: Recognises a site whose host names say nothing; any one match is enough
  type: object
  x-fixed: true
  properties:
    env: {type: object, additionalProperties: {type: string}, title: Variables with their values}
    paths: {type: array, items: {type: string, pattern: '^/', description: an absolute path}, title: Paths that exist}
limits:
  title: "Only recipes set these, and the strictest holds"
  type: object
  x-fixed: true
  properties:
    nodes: &count {type: integer, minimum: 0, title: The most that `resources` may ask for}
    gpus: *count
    ipus: *count
    cpus: *count
    mem_gb: {type: number, minimum: 0, title: The most that `resources` may ask for}
    minutes: *count
    max_queued: {type: integer, minimum: 1, title: The most for `slurm.max_queued`}
    profilers: {type: array, minItems: 1, items: {type: string}, title: Those that work here}
    forbidden_options: {type: array, items: {type: string, pattern: '^-', description: an option such as --exclusive},
      title: "Options of sbatch or a profiler, as in `--exclusive` or `--trace=osrt`"}
