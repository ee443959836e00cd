command: python train.py --lr {{ lr }} --out {{ run_dir }} --home {{ environ.HOME }}
sweep: {lr: [1e-4, "a b"]}
profilers: [none, torch, nsys]
repeats: 2
modules: [cuda/12.4]
module_purge: true
module_paths: [~/modules]
setup: [source venv/bin/activate]
env: {NCCL_DEBUG: INFO}
before: [date]
after: [date]
scratch: /scratch
nsys: {cuda_memory_usage: true, operator_ranges: false, extra_args: [--cudabacktrace=all]}
torch: {with_stack: true}
capture: {trace_ranks: [0], sample_seconds: 1, secrets: [MY_KEY], not_secrets: [SORT_KEY]}
