"""github.com/huggingface/peft/pull/2894: the script calls gc.collect() after each step."""

import gc

import torch

model = torch.nn.Sequential(*(torch.nn.Linear(512, 512) for _ in range(8)))
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(5000):
    loss = model(torch.randn(512, 512)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    gc.collect()  # the cause
