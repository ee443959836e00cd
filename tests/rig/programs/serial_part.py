"""Ranks share a batch of 64. A step takes 60 ms whatever their number, and 9 ms for each sample of a rank's own.

So 1, 2 and 4 ranks take 636, 348 and 204 ms: 91% and 78% efficiency, less what their collectives cost.
"""

import time

import torch
from torch.utils.data import DataLoader, DistributedSampler

torch.distributed.init_process_group("gloo")
data = torch.ones(64_000, 4)
loader = DataLoader(data, 64 // torch.distributed.get_world_size(), sampler=DistributedSampler(data))
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(4, 1))
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
while True:
    for batch in loader:
        time.sleep(0.06 + 0.009 * len(batch))
        model(batch).sum().backward()
        optimizer.step()
