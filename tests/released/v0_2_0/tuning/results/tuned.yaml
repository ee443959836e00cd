# The winner of `profsweep tune`, as a study: profsweep run -c tuned.yaml --label tuned
command: python train.py
setup:
- test {{ data }} = present
profilers:
- none
steps:
  skip: 8
  record: 12
env:
  OMP_NUM_THREADS: 1
resources:
  gpus: 0
  cpus: 2
  mem_gb: 2
apply:
  persistent_workers: false
  threads: false
  fused_optimizer: false
  compile: false
  bf16: false
  loader_workers: 2
folder: ..
sweep:
  data:
  - present
