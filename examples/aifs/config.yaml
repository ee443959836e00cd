# AIFS training with anemoi-training 0.17 on ECMWF's Atos: what do rollout and batch size cost, and where does the
# time go? It needs no change to the code or to its diagnostics. To try it on a CPU first, see cpu.yaml.
site: ecmwf-atos  # for nsys: its modules, the CUDA libraries to trace, and PGI_ACC_CUDA_HEAPSIZE

# Put your own anemoi config, with its data set and graph, beside this file as aifs.yaml.
# `train`, not `profile`: a process can have only one profiler, and profsweep stops the program after the steps below.
command: >-
  anemoi-training train --config-name=aifs
  system.output.root={{ run_dir }}
  hydra.run.dir={{ run_dir }}
  system.hardware.num_nodes={{ nodes }}
  system.hardware.num_gpus_per_node={{ gpus }}
  task.rollout.start={{ rollout }}
  task.rollout.maximum={{ rollout }}
  dataloader.batch_size.training={{ batch }}
  training.max_epochs=1
  training.num_sanity_val_steps=0
  diagnostics.enable_checkpointing=false

sweep:
  rollout: [1, 2, 4]
  batch: [1, 2]
# A longer rollout is more work, so each gets its own fastest batch size.
compare_within: [rollout]

# `torch` gives occupancy, tensor-core use and overlap, and a trace for TensorBoard or HTA.
# `nsys` gives the same, and a report for Nsight Systems.
profilers: [none, torch, nsys]
samples_per_step: "{{ batch * ranks }}"

resources: {nodes: 1, gpus: 1, cpus: 32, mem_gb: 120, minutes: 30}

modules: [python3]
setup: ["source venv/bin/activate"]
env:
  # Without it the seed is the job's number, and each run would see other data.
  ANEMOI_BASE_SEED: 1000

watch: [aifs.yaml]
