command: python train.py --ms {{ ms }}
sweep: {ms: [100, 50]}
profilers: [none, torch, nsys]
samples_per_step: 4
watch: train.py
site: ./site.yaml
resources: {cpus: 1, mem_gb: 1, minutes: 5}
