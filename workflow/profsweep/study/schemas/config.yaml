# JSON Schema for the keys of config.yaml. schema.py adds capture.yaml, and a block for each other file here.
# `x-fixed` marks what is the same for every run, so cannot use the sweep's values.
# `x-config-only` marks what a site recipe cannot set. `x-shell` marks shell code.
# `x-not-captured` marks what has no say in a capture, so that changing it makes none stale.
command:
  type: string
  pattern: '\S'
  description: the command that you would type to start the program
  x-shell: true
  x-config-only: true
folder: {type: string, minLength: 1, x-fixed: true, x-config-only: true, x-not-captured: true}
site: {type: string, minLength: 1, description: a recipe's name or path, x-fixed: true, x-config-only: true}
sweep: {type: object, x-raw: true, description: a list of values under each name, x-config-only: true}
include: {type: array, x-raw: true, x-config-only: true}
exclude: {type: array, x-raw: true, x-config-only: true}
compare_within: {type: array, items: {type: string}, x-fixed: true, x-config-only: true}
repeats: {type: integer, minimum: 1, default: 1, x-fixed: true, x-config-only: true}
samples_per_step: {type: number, exclusiveMinimum: 0, x-config-only: true, x-not-captured: true}
watch: {type: array, items: {type: string, minLength: 1}, x-config-only: true, x-not-captured: true}
track_edits: {type: boolean, x-not-captured: true}
profilers:
  type: array
  minItems: 1
  uniqueItems: true
  items: {type: string}
  default: [none, torch]
  x-fixed: true

resources:
  type: object
  properties:
    nodes: {type: integer, minimum: 1, default: 1}
    gpus: {type: integer, minimum: 0, default: 1}
    ipus: {type: integer, minimum: 0}
    tasks_per_node: {type: integer, minimum: 1}
    cpus: {type: integer, minimum: 1, default: 8}
    mem_gb: {type: number, exclusiveMinimum: 0, default: 16, description: 'gigabytes per node, without a unit'}
    minutes: {type: integer, minimum: 1, default: 20, description: 'whole minutes, without a unit'}
    account: &word {type: string, pattern: '^[^\s''"\\#]+\Z', description: a name without spaces or quotes}
    partition: *word
    qos: *word
    gpu_type: *word
    constraint: *word
    exclusive: {type: boolean}
    sbatch_args: &sbatch_args {type: array, items: {type: string, pattern: '^[^\n]+\Z', description: options on one line}}

modules: &modules {type: array, items: {type: string, pattern: '\S'}}
setup: &shell_lines {type: array, items: {type: string, x-shell: true, description: a line of shell code; put it in quotes}}
env: &env
  type: object
  propertyNames: {pattern: '^[A-Za-z_][A-Za-z0-9_]*\Z', description: 'a name of letters, digits and underscores'}
  additionalProperties: {type: string}
before: *shell_lines
after: *shell_lines
container: &container
  type: object
  properties:
    image: {type: string, minLength: 1}
    runtime: {type: string, minLength: 1}
    args: {type: array, items: {type: string}}
    python: {type: string, minLength: 1}
per_profiler:
  type: object
  additionalProperties:
    type: object
    properties:
      {modules: *modules, setup: *shell_lines, env: *env, before: *shell_lines, after: *shell_lines, container: *container}

login_shell: {type: boolean}
module_init: {type: array, items: {type: string, minLength: 1}}
module_purge: {type: boolean}
module_paths: {type: array, items: {type: string, minLength: 1}}
scratch: {type: string, minLength: 1}

slurm:
  type: object
  properties:
    gpu_request: {type: string, enum: [gpus-per-node, gres, gpus, gpus-per-task], default: gpus-per-node}
    memory_request: {type: string, enum: [mem, mem-per-gpu, none], default: mem}
    ipu_gres: *word
    gpu_jobs: &job_kind
      type: object
      properties: {account: *word, partition: *word, qos: *word, constraint: *word, sbatch_args: *sbatch_args}
    cpu_jobs: *job_kind
    gpu_types: {type: object, additionalProperties: *job_kind}
    command_suffix: {type: string, pattern: '^[\w.-]+\Z', description: 'an ending such as .tinygpu', x-fixed: true, x-not-captured: true}
    max_queued: {type: integer, minimum: 1, default: 20, x-fixed: true, x-not-captured: true}
    analyse_here_mb: {type: number, minimum: 0, default: 100, x-not-captured: true}
