# JSON Schema for the keys of config.yaml. schema.py adds capture.yaml, and a block for each other file here.
# `x-fixed` marks what is the same for every run, so cannot use the sweep's values.
# `x-config-only` marks what a site recipe cannot set. `x-shell` marks shell code.
# `x-not-captured` marks what has no say in a capture, so that changing it makes none stale.
command:
  title: "What you would type to train: shell code that runs in the study folder"
  type: string
  pattern: '\S'
  description: the command that you would type to start the program
  x-shell: true
  x-config-only: true
script:
  title: "In place of `command`: your batch script and its arguments, as they would follow `sbatch`"
  type: string
  pattern: '\S'
  description: the path of a batch script, and its arguments
  x-shell: true
  x-config-only: true
submit_dir: {type: string, minLength: 1, x-config-only: true,
  title: "Where the script would be submitted: the study folder, or for a script outside it, the script's own"}
folder: {type: string, minLength: 1, x-fixed: true, x-config-only: true, x-not-captured: true,
  title: "The study folder, if it is not the config's own"}
site: {type: string, minLength: 1, description: a recipe's name or path, x-fixed: true, x-config-only: true,
  title: A recipe's name or path}
sweep: {type: object, x-raw: true, description: a list of values under each name, x-config-only: true,
  title: A list of values under each name}
include: {type: array, x-raw: true, x-config-only: true, title: Points to add to the sweep}
exclude: {type: array, x-raw: true, x-config-only: true, title: Points to remove from it}
compare_within: {type: array, items: {type: string}, x-fixed: true, x-config-only: true,
  title: "Axes that change the work itself, so that each value gets its own winner"}
repeats: {type: integer, minimum: 1, default: 1, x-fixed: true, x-config-only: true,
  title: Jobs for each point and profiler}
samples_per_step: {type: number, exclusiveMinimum: 0, x-config-only: true, x-not-captured: true,
  title: Samples or tokens in one update of the whole job; otherwise read from the batches}
total:
  title: "How long the real training is, in one of these; otherwise Lightning's or the Trainer's own limit"
  type: object
  x-config-only: true
  x-not-captured: true
  properties:
    epochs: {type: number, exclusiveMinimum: 0, maximum: 1000000000000, title: Passes over the training's DataLoader}
    steps: {type: integer, minimum: 1, maximum: 1000000000000, title: Updates of the weights}
watch: {type: array, items: {type: string, minLength: 1}, x-config-only: true, x-not-captured: true,
  title: "More files, folders or patterns whose contents make captures stale"}
track_edits: {type: boolean, x-not-captured: true, title: "If false, editing the program makes no capture stale"}
profilers:
  title: Each gives every point a run
  type: array
  minItems: 1
  uniqueItems: true
  items: {type: string}
  default: [none, torch]
  x-fixed: true

resources:
  title: What each capture asks of Slurm
  type: object
  properties:
    nodes: {type: integer, minimum: 1, default: 1, title: Nodes}
    gpus: {type: integer, minimum: 0, default: 1, title: GPUs per node; 0 makes a CPU job}
    ipus: {type: integer, minimum: 0, title: "IPUs per node, and then no GPU unless you ask"}
    tasks_per_node: {type: integer, minimum: 1, title: Ranks per node; otherwise one for each GPU}
    cpus: {type: integer, minimum: 1, default: 8, title: CPUs per node; `null` leaves it to Slurm}
    mem_gb: {type: number, exclusiveMinimum: 0, default: 16, description: 'gigabytes per node, without a unit',
      title: "Memory per node, in units of 1024 MB; `null` likewise"}
    minutes: {type: integer, minimum: 1, default: 20, description: 'whole minutes, without a unit',
      title: The time limit of one capture}
    account: &word {type: string, pattern: '^[^\s''"\\#]+\Z', description: a name without spaces or quotes,
      title: As in sbatch}
    partition: *word
    qos: *word
    gpu_type: *word
    constraint: *word
    exclusive: {type: boolean, title: As in sbatch}
    sbatch_args: &sbatch_args {type: array, items: {type: string, pattern: '^[^\n]+\Z', description: options on one line},
      title: Other options of sbatch}

modules: &modules {type: array, items: {type: string, pattern: '\S'}, title: "Loaded in order, after the site's"}
setup: &shell_lines {type: array, items: {type: string, x-shell: true, description: a line of shell code; put it in quotes},
  title: Shell lines after the modules; a failure stops the job}
env: &env
  title: "Variables, set last; `$HOME` is not expanded, but `{{ environ.HOME }}` is"
  type: object
  propertyNames: {pattern: '^[A-Za-z_][A-Za-z0-9_]*\Z', description: 'a name of letters, digits and underscores'}
  additionalProperties: {type: string}
before: {<<: *shell_lines, title: "Shell lines before the capture, on the first node and outside the container"}
after: {<<: *shell_lines, title: "The same after it, even if it fails"}
container: &container
  title: "Runs each task in an image, with the study and results folders bound"
  type: object
  properties:
    image: {type: string, minLength: 1, title: "The image, which must hold the profiler"}
    runtime: {type: string, minLength: 1, title: "`apptainer` unless set, or `singularity`"}
    args: {type: array, items: {type: string}, title: "Options of `exec`, in place of `--nv`; bind `scratch` here"}
    python: {type: string, minLength: 1, title: The image's Python; `python3` unless set}
per_profiler:
  title: "`modules`, `setup`, `env`, `before`, `after` and `container` under a profiler's name"
  type: object
  additionalProperties:
    type: object
    properties:
      {modules: *modules, setup: *shell_lines, env: *env, before: *shell_lines, after: *shell_lines, container: *container}

login_shell: {type: boolean, title: Starts the job with `bash -l`}
module_init: {type: array, items: {type: string, minLength: 1},
  title: "Scripts that define `module`, if the usual ones do not"}
module_purge: {type: boolean, title: Unloads all modules first}
module_paths: {type: array, items: {type: string, minLength: 1}, title: Folders for `module use`}
scratch: {type: string, minLength: 1,
  title: Where the profiler writes until its report is done; otherwise the job's temporary folder}

slurm:
  title: How the site wants its jobs
  type: object
  properties:
    gpu_request: {type: string, enum: [gpus-per-node, gres, gpus, gpus-per-task], default: gpus-per-node,
      title: The option that asks for GPUs}
    memory_request: {type: string, enum: [mem, mem-per-gpu, none], default: mem,
      title: The option that asks for a GPU job's memory}
    ipu_gres: {<<: *word, title: The generic resource for IPUs}
    gpu_jobs: &job_kind
      title: "`account`, `partition`, `qos`, `constraint` and `sbatch_args` for jobs with an accelerator; `resources` wins"
      type: object
      properties: {account: *word, partition: *word, qos: *word, constraint: *word, sbatch_args: *sbatch_args}
    cpu_jobs: {<<: *job_kind, title: The same for other jobs}
    gpu_types: {type: object, additionalProperties: *job_kind, title: The same under each `resources.gpu_type`}
    command_suffix: {type: string, pattern: '^[\w.-]+\Z', description: 'an ending such as .tinygpu', x-fixed: true, x-not-captured: true,
      title: "Added to Slurm's commands, as in `sbatch.tinygpu`"}
    max_queued: {type: integer, minimum: 1, default: 20, x-fixed: true, x-not-captured: true,
      title: Jobs of one study in the queue at once}
    analyse_here_mb: {type: number, minimum: 0, default: 100, x-not-captured: true,
      title: A larger report is analysed in a CPU job; `null` keeps all on the login node}
