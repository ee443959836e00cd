# A profsweep study. Only `command` is required; docs/keys.md has every key.

# What you would type to train, with {{ name }} where a value of the sweep goes. It runs in this folder.
# {{ python }} is the interpreter that runs profsweep. Your own program may use any other.
command: "{{ python }} train.py --batch-size {{ batch }} --workers {{ workers }}"

# Every combination is run. `exclude` and `include` lists adjust them.
sweep:
  workers: [0, 4]
  batch: [32]

# `none` only times the steps, and so ranks the settings. `torch` and `nsys` show where the time goes.
profilers: [none, torch]

# By default a run waits until the program has settled, times it for 10 to 60 s, and stops it. Or choose the steps:
# steps: {skip: 8, record: 16}

# The samples in one optimizer update of the whole job are read from the batches. Where that cannot be done:
# samples_per_step: "{{ batch * ranks }}"

# Two or more repeats tell a real difference from noise between jobs.
repeats: 1

# What each capture asks of Slurm; gpus, cpus and memory are per node.
resources:
  gpus: 1
  minutes: 10
  # cpus: 8
  # mem_gb: 16
  # account: my-project
  # partition: gpu
  # qos: debug

# Editing a source or config file that the program reads makes the captures stale. So does a change in these:
# watch: [data/index.csv]

# The environment, in this order: the site's recipe, modules, set-up lines, variables.
# site: ecmwf-atos
# modules: [python3, cuda]
# setup: ["source venv/bin/activate"]
# env: {NCCL_DEBUG: WARN}

# Options for a profiler.
# nsys: {trace: [nvtx, cuda, cudnn], cuda_memory_usage: true}
