command: horovodrun -np 2 python train.py
profilers: [dlprof, none]
steps: epoch
resources: {gpus: 2}
dlprof: {mode: tensorflow2, reports: [kernel], key_node: loss, iter_start: 2, nsys_opts: -t osrt, output_path: ~/prof}
