"""github.com/huggingface/neuralcoref/issues/234: each sample is put together from memory maps, even with workers."""

import numpy as np
import torch

np.save("pairs.npy", np.zeros((200_000, 64), "f4"))


class Mentions(torch.utils.data.Dataset):
    def __init__(self):
        self.pairs = np.load("pairs.npy", mmap_mode="r")

    def __len__(self):
        return 100_000

    def __getitem__(self, mention):
        own = np.array(self.pairs[mention])
        earlier = np.stack([np.array(self.pairs[mention + pair]) for pair in range(100)])  # the cause
        return np.concatenate([own, earlier.mean(0)])


loader = torch.utils.data.DataLoader(Mentions(), batch_size=64, shuffle=True, num_workers=1)
model = torch.nn.Linear(128, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(100):
    for features in loader:
        optimizer.zero_grad()
        model(features).square().mean().backward()
        optimizer.step()
