"""A training that resumes from its checkpoint, with events planted at some steps. planted.log says when each came.

python planted.py STEPS [slow_loader=STEP] [slow_rank=STEP] [leak=STEP] [save_every=STEPS] [workers=N]
"""

import os
import sys
import time

import torch

steps = int(sys.argv[1])
plan = {name: int(value) for name, value in (word.split("=") for word in sys.argv[2:])}
rank, ranks = int(os.environ.get("SLURM_PROCID", 0)), int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))


def has_come(event, step):
    return step >= plan.get(event, steps)


def note(event, step):
    with open("planted.log", "a") as log:
        print(event, step, time.time(), file=log)


class Data(torch.utils.data.Dataset):
    def __getitem__(self, step):
        if has_come("slow_loader", step):
            time.sleep(0.08)  # the slow read
        return torch.ones(8)


torch.set_num_threads(1)
model = torch.nn.Linear(8, 1)
first = 0
if os.path.exists("last.pt"):
    first, weights = torch.load("last.pt")
    model.load_state_dict(weights)
trained = model
if ranks > 1:
    meeting = f"file://{os.getcwd()}/meeting{os.environ.get('SLURM_RESTART_COUNT', 0)}"
    torch.distributed.init_process_group("gloo", meeting, rank=rank, world_size=ranks)
    trained = torch.nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(trained.parameters(), lr=0.01)
loader = torch.utils.data.DataLoader(Data(), sampler=range(first, steps), num_workers=plan.get("workers", 0))
batches, history = iter(loader), []
for step in range(first, steps):
    if rank == 0:
        for event in ("step", *(event for event in ("slow_loader", "slow_rank", "leak") if plan.get(event) == step)):
            note(event, step)
    loss = trained(next(batches)).square().sum()
    time.sleep(0.04)
    if rank == ranks - 1 and has_come("slow_rank", step):
        time.sleep(0.08)  # the slow rank
    loss.backward()
    optimizer.step()
    if rank == 0 and has_come("leak", step):
        history.append(torch.ones(1 << 17))  # the leak
    if rank == 0 and (step + 1) % plan.get("save_every", steps) == 0:
        torch.save((step + 1, model.state_dict()), "new.pt")
        os.replace("new.pt", "last.pt")
        note("saved", step + 1)
