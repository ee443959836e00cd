# What `tune` expects of each remedy. It decides only the order of the trials, never a verdict.
#
#   part      of the training that it can shorten: one of the shares in trials/sight.py
#   saves     the share of that part which it commonly saves where it helps. These are estimates
#   findings  whose saving it promises instead, where that is larger
#   exact     it leaves the arithmetic alone: true, or `gpu` for one that changes the order of sums on a CPU
#   start_s   what it may add to a trial's start
#   then      a value to try on a GPU once `true` is kept. It may change the arithmetic
loader_workers: {part: data, saves: 0.9, findings: [data_loading], exact: true}
validation_workers: {part: validation_data, saves: 0.8, exact: true}
persistent_workers: {part: workers_start, saves: 0.8, exact: true}
gc_freeze: {part: garbage, saves: 0.8, exact: true}
debug_off: {part: compute, saves: 0.5, exact: true}
pin_memory: {part: compute, saves: 0.04, findings: [exposed_copies], exact: true}
threads: {part: compute, saves: 0.12, exact: gpu}
ddp: {part: compute, saves: 0.05, findings: [exposed_communication], exact: true, then: 100}
fused_optimizer: {part: optimizer, saves: 0.6}
tf32: {part: compute, saves: 0.1, findings: [tensor_cores]}
bf16: {part: compute, saves: 0.1, findings: [tensor_cores]}
cudnn_benchmark: {part: compute, saves: 0.05}
channels_last: {part: compute, saves: 0.08, findings: [layout_conversion]}
compile: {part: compute, saves: 0.15, findings: [launch_bound, data_movement], start_s: 60, then: reduce-overhead}
