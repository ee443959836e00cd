command: python spawns.py
profilers: none
resources: {gpus: 2}
