# The study of config.yaml in small, to try on any CPU: a tiny model, random data, and no site. In this folder:
#
#   python3 -m venv venv
#   venv/bin/pip install anemoi-training==0.17.1 datashader trimesh
#   venv/bin/python random_data.py
#   profsweep run -c cpu.yaml -o results-cpu      # add --slurm on a cluster
command: >-
  anemoi-training train --config-name=tiny
  system.output.root={{ run_dir }}
  hydra.run.dir={{ run_dir }}
  task.rollout.start={{ rollout }}
  task.rollout.maximum={{ rollout }}
  dataloader.batch_size.training={{ batch }}
  training.num_sanity_val_steps=0
  diagnostics.enable_checkpointing=false

sweep:
  rollout: [1]
  batch: [1, 2]
compare_within: [rollout]
samples_per_step: "{{ batch }}"

resources: {gpus: 0, cpus: 2, mem_gb: 8, minutes: 10}

setup: ["source venv/bin/activate"]
env: {ANEMOI_BASE_SEED: 1000, OMP_NUM_THREADS: 1}  # the second CPU is the loader's
watch: [tiny.yaml]
