command: python train.py
sweep: {data: [present, missing]}
setup: ["test {{ data }} = present"]
profilers: [none]
steps: {skip: 8, record: 12}
env: {OMP_NUM_THREADS: 1}
resources: {gpus: 0, cpus: 2, mem_gb: 2}
apply: {persistent_workers: false, threads: false, fused_optimizer: false, compile: false, bf16: false}
