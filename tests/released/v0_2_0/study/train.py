import argparse
import time

import torch

parser = argparse.ArgumentParser()
parser.add_argument("--ms", type=float)
pause = parser.parse_args().ms / 1000
weight = torch.ones(4, requires_grad=True)
optimizer = torch.optim.SGD([weight], lr=0.01)
while True:
    time.sleep(pause)
    weight.sum().backward()
    optimizer.step()
