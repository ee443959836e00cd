command: python train.py
profilers: [popvision, none]
steps: {skip: 2, record: 4}
resources: {ipus: 4}
poplar: {sdk: /opt/poplar}
popvision: {runs: 2}
slurm: {ipu_gres: ipu}
