command: >
  python train.py
    --ms 1
profilers: none
