"""github.com/shenweichen/DeepCTR-Torch/issues/70: a DataLoader takes a large batch from a tensor row by row."""

import torch
from torch.utils.data import DataLoader, TensorDataset

rows = TensorDataset(torch.randn(500_000, 40), torch.randn(500_000, 1))
loader = DataLoader(rows, batch_size=4096, shuffle=True)  # the cause
model = torch.nn.Sequential(torch.nn.Linear(40, 128), torch.nn.ReLU(), torch.nn.Linear(128, 1))
optimizer = torch.optim.Adam(model.parameters())
for _ in range(100):
    for features, target in loader:
        loss = (model(features) - target).square().mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
