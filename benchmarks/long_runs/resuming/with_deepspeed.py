import os
import sys

import deepspeed
import torch

for name, value in {
    "RANK": 0,
    "LOCAL_RANK": 0,
    "WORLD_SIZE": 1,
    "MASTER_ADDR": "127.0.0.1",
    "MASTER_PORT": 29533,
}.items():
    os.environ.setdefault(name, str(value))
deepspeed.init_distributed("gloo")
model = torch.nn.Linear(4, 1)
config = {"train_batch_size": 2, "zero_optimization": {"stage": 1}}
engine, *_ = deepspeed.initialize(model=model, optimizer=torch.optim.Adam(model.parameters()), config=config)
if os.path.exists("out/latest"):
    engine.load_checkpoint("out")
print("resumed from", engine.global_steps)
while engine.global_steps < int(sys.argv[1]):
    engine.backward(engine(torch.ones(2, 4)).square().mean())
    engine.step()
    if engine.global_steps % 5 == 0:
        engine.save_checkpoint("out")
