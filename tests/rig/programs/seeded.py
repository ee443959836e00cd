"""A seeded training that prints its losses and how often Dynamo has compiled. Its argument is its form of step."""

import sys
import time

import torch

form = sys.argv[1]
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.Dropout(0.3), torch.nn.Linear(16, 1))
optimizer = None if form == "in_backward" else torch.optim.AdamW(model.parameters())
loader = torch.utils.data.DataLoader(torch.randn(32, 16), batch_size=4, shuffle=True)


def step(inputs):
    loss = model(inputs).square().mean()
    loss.backward()
    if optimizer:
        optimizer.step()
        optimizer.zero_grad()
    return loss


def update_in_backward(weight):
    own = torch.optim.SGD([weight], lr=0.01)

    def update(_):
        own.step()
        own.zero_grad()

    weight.register_post_accumulate_grad_hook(update)


graphs = []


def backend(graph, inputs):
    graphs.append(graph)
    return graph.forward


if form == "in_backward":
    for weight in model.parameters():
        update_in_backward(weight)
elif form == "compiled_step":
    step = torch.compile(step, backend=backend)
elif form == "compiled_model":
    model = torch.compile(model, backend=backend, fullgraph=True)

for _ in range(3):
    for batch in loader:
        time.sleep(0.05)
        loss = step(batch)
        frames = sys.modules["torch._dynamo"].utils.counters["frames"]["total"]
        print(f"loss {loss.item().hex()} after {len(graphs)} graphs in {frames} frames")
