command: "{{ start }} train.py"
sweep: {start: [torchrun]}
profilers: none
resources: {gpus: 4}
