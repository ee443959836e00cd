"""A small unseeded training. Its arguments name its traits."""

import sys
import time

import torch
from torch import nn

traits = set(sys.argv[1:])
torch.autograd.set_detect_anomaly("anomaly" in traits)
if "ddp" in traits:
    torch.distributed.init_process_group("gloo")
INPUTS = torch.randn(640, 8, generator=torch.Generator().manual_seed(0))
TARGETS = INPUTS[:, :4].argmax(1)


class Samples(torch.utils.data.Dataset):
    epoch = 0

    def __len__(self):
        return len(INPUTS)

    def __getitem__(self, index):
        time.sleep(0.01 * ("starved" in traits))
        inputs = INPUTS[index] + 0.3 * torch.randn(8) if "augmented" in traits else INPUTS[index]
        return inputs + 1000 * ("offset" in traits) + self.epoch / 100, TARGETS[index]


class Stream(torch.utils.data.IterableDataset):
    def __iter__(self):
        worker = torch.utils.data.get_worker_info()
        share = slice(worker.id, None, worker.num_workers) if worker and "sharded" in traits else slice(None)
        return (Samples()[index] for index in range(len(INPUTS))[share])


class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Linear(8, 32), nn.Linear(32, 4)
        self.dropout = nn.Dropout(0.3 * ("dropout" in traits))

    def forward(self, inputs):
        if "offset" in traits:  # nothing in float32, but bf16 has no digits left for the signal
            inputs = (inputs @ torch.eye(8)).float() - 1000
        hidden = self.first(inputs).relu()
        for _ in range(2400 * ("anomaly" in traits)):  # enough to outlast two workers' loading on a fast core
            hidden = hidden * 1.0
        return self.last(self.dropout(hidden))


data = Stream() if "stream" in traits else Samples()
generator = torch.Generator().manual_seed(1) if "generator" in traits else None
loader = torch.utils.data.DataLoader(data, batch_size=16, shuffle="stream" not in traits, generator=generator)
iter(loader)
model = Model()
if "ddp" in traits:
    model = nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
scaler = torch.amp.GradScaler("cpu", enabled="scaled" in traits, growth_interval=20)
for epoch in range(10**6):
    data.epoch = epoch * ("curriculum" in traits)
    for inputs, targets in loader:
        time.sleep(0.16 * ("slow" in traits))
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(inputs), targets)
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
