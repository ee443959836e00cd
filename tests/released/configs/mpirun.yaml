command: python train.py
profilers: none
launcher: mpi
resources: {gpus: 2}
