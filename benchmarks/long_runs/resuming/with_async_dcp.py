"""Saves over its last checkpoint, from a process of its own."""

import os
import sys

import torch
import torch.distributed.checkpoint as dcp
from torch.distributed.checkpoint.state_dict_saver import AsyncCheckpointerType

if __name__ == "__main__":
    os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="29534")
    torch.distributed.init_process_group("gloo", rank=0, world_size=1)
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    state = {"model": model.state_dict(), "step": torch.tensor(0)}
    if os.path.exists("out"):
        dcp.load(state, checkpoint_id="out")
    print("resumed from", int(state["step"]))
    while state["step"] < int(sys.argv[1]):
        model(torch.ones(4)).square().backward()
        optimizer.step()
        state["step"] += 1
        if state["step"] % 5 == 0:
            dcp.async_save(state, checkpoint_id="out", async_checkpointer_type=AsyncCheckpointerType.PROCESS).result()
