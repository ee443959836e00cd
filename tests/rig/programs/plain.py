"""An endless PyTorch loop that knows nothing of profsweep. It joins a process group if its launcher made one."""

import argparse
import os
import time

import torch
from torch import distributed, nn
from torch.utils.data import DataLoader, TensorDataset

torch.multiprocessing.set_start_method("fork", force=True)  # the workers cannot import this file
parser = argparse.ArgumentParser()
parser.add_argument("--accumulate", type=int, default=1)
parser.add_argument("--workers", type=int, default=0)
parser.add_argument("--slow-rank", type=int)
parser.add_argument("--expect", help="NAME=value that must be in the environment, with the value reversed")
args = parser.parse_args()


def check_environment(worker=None):
    name, value = args.expect.split("=")
    assert os.environ[name] == value[::-1]


model = nn.Sequential(nn.Linear(16, 32), nn.BatchNorm1d(32), nn.Linear(32, 1))
rank = 0
if "RANK" in os.environ:
    distributed.init_process_group("gloo")
    model, rank = nn.parallel.DistributedDataParallel(model), distributed.get_rank()
if args.expect:
    check_environment()
data = TensorDataset(torch.randn(96, 16), torch.randn(96, 1))
loader = DataLoader(data, 8, num_workers=args.workers, worker_init_fn=check_environment if args.expect else None)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
print(f"rank {rank} has {os.environ.get('OMP_NUM_THREADS')} threads")
try:
    while True:
        for batch, (inputs, targets) in enumerate(loader, 1):
            if rank == args.slow_rank:
                time.sleep(0.25)
            nn.functional.mse_loss(model(inputs), targets).backward()
            if batch % args.accumulate == 0:
                optimizer.step()
                optimizer.zero_grad()
        model.eval()
        with torch.no_grad():
            for inputs, _ in loader:
                model(inputs)
        model.train()
        torch.save(model.state_dict(), f"epoch-rank{rank}.pt")
finally:
    torch.save(model.state_dict(), "last.pt")
