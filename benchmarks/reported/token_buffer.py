"""github.com/karpathy/nanochat/pull/477: the loader buffers documents as lists, which each full collection walks."""

import random
from collections import deque

import torch


def batches():
    documents = deque()
    while True:
        while len(documents) < 300_000:
            documents.append([7] * random.randrange(20, 200))  # the cause
        taken = [documents.popleft() for _ in range(4000)]
        yield torch.tensor([document[:16] for document in taken[:256]])


model = torch.nn.Sequential(torch.nn.Embedding(100, 128), torch.nn.Linear(128, 256), torch.nn.Linear(256, 100))
optimizer = torch.optim.AdamW(model.parameters())
for tokens in batches():
    loss = torch.nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten())
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
