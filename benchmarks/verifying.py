"""Whether `verify` judges rightly.

    python -m benchmarks.verifying edits [NAME...] [--at-once N] [--keep DIR]
    python -m benchmarks.verifying busy [--comparisons N] [--at-once N] [--keep DIR]

`edits` makes five harmless and five harmful edits to nanoGPT. `busy` compares a program with one that does 1/1.1 of
its work, and with itself, beside neighbours whose load comes and goes. Comparisons that run at once are neighbours too.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from benchmarks.prediction import nano_gpt

GATHERED = "torch.from_numpy(data[ix.numpy()[:, None] + np.arange({0}, block_size + {0})].astype(np.int64))"
INPUTS = "torch.stack([torch.from_numpy((data[i:i+block_size]).astype(np.int64)) for i in ix])"
LABELS = "torch.stack([torch.from_numpy((data[i+1:i+1+block_size]).astype(np.int64)) for i in ix])"
FORWARD = "logits, loss = model(X, Y)\n            loss = loss /"
# For each edit: its file, and texts with what takes their place.
HARMLESS = {
    "gathered batches": ("train.py", {INPUTS: GATHERED.format(0), LABELS: GATHERED.format(1)}),
    "fused AdamW": ("model.py", {"fused_available and device_type == 'cuda'": "fused_available"}),
    "attention by hand": ("model.py", {"self.flash = hasattr(": "self.flash = False and hasattr("}),
    "less logging": ("train.py", {"log_interval = 1\n": "log_interval = 50\n"}),
    "shorter validation": ("train.py", {"for k in range(eval_iters):": "for k in range(eval_iters // 2):"}),
}
HARMFUL = {
    "labels": ("train.py", {"data[i+1:i+1+block_size]": "data[i:i+block_size]"}),
    "dropped sample": ("train.py", {FORWARD: FORWARD.replace("X, Y", "X[:-1], Y[:-1]")}),
    "no zero_grad": ("train.py", {"optimizer.zero_grad(set_to_none=True)": "pass"}),
    "learning rate": ("train.py", {"param_group['lr'] = lr": "param_group['lr'] = lr * 1.05"}),
    "frozen layer": ("model.py", {"(tok_emb + pos_emb)": "(tok_emb + pos_emb.detach())"}),
}
# The products are 99% of a step.
COMPUTING = """\
import torch

PRODUCTS = 220
torch.manual_seed(0)
torch.set_num_threads(1)
model, matrix = torch.nn.Linear(8, 1), torch.randn(192, 192)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
while True:
    for _ in range(PRODUCTS):
        matrix @ matrix
    optimizer.zero_grad()
    model(torch.randn(4, 8)).square().mean().backward()
    optimizer.step()
"""
NEIGHBOUR = """
import random, time
while True:
    until = time.monotonic() + random.expovariate(1 / 8)
    while time.monotonic() < until:
        pass
    time.sleep(random.expovariate(1 / 8))
"""


def commit(folder):
    for command in ("init -q", "add .", "-c user.name=benchmark -c user.email=benchmark@localhost commit -qm start"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True)


def edit(file, changes):
    text = file.read_text()
    for old, new in changes.items():
        assert old in text, old
        text = text.replace(old, new)
    file.write_text(text)


def verify(folder, command, *options):
    began = time.monotonic()
    words = ["profsweep", "verify", "--format=json", "--set=resources.gpus=0", *options, "--", command]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    assert done.stdout, done.stderr
    return json.loads(done.stdout) | {"seconds": time.monotonic() - began}


def judge_edits(root, args):
    def one(name):
        config = nano_gpt(folder := root / name.replace(" ", "_"), args)
        commit(folder)
        file, changes = (HARMLESS | HARMFUL)[name]
        edit(folder / file, changes)
        command = f"{config['command']} --eval_interval=100 --eval_iters=20"
        said = verify(folder, command, "--budget=3", "--set=env.OMP_NUM_THREADS=1")
        is_right = said["same_training"] is (name in HARMLESS)
        print(f"| {name} | {said['verdict']} | {is_right} | {said['seconds']:.0f} s | {said['reason']} |", flush=True)
        return is_right

    print("| Edit | Verdict | Right | Took | Reason |")
    with ThreadPoolExecutor(args.at_once) as pool:
        right = list(pool.map(one, args.names or HARMLESS | HARMFUL))
    print(f"{sum(right)} of {len(right)} are judged rightly.")


def beside_neighbours(root, args):
    def one(case):
        number, gains = case
        (folder := root / f"{'gain' if gains else 'same'}{number}").mkdir()
        (folder / "train.py").write_text(COMPUTING)
        commit(folder)
        edit(folder / "train.py", {"220": "200"} if gains else {})
        said = verify(folder, "python train.py", "--budget=2.8")
        print(folder.name, *(said[key] for key in said if key != "reason"), file=sys.stderr, flush=True)
        return gains, said

    with ExitStack() as stack:
        for _ in range(2):
            stack.callback(subprocess.Popen([sys.executable, "-c", NEIGHBOUR]).kill)
        cases = [(number, gains) for number in range(args.comparisons) for gains in (True, False)]
        results = list(stack.enter_context(ThreadPoolExecutor(args.at_once)).map(one, cases))
    print("| True speed-up | Faster | No difference | Other | In the interval | Median time | Longest |")
    for gains, truth in ((True, 1.1), (False, 1)):
        own = [said for kind, said in results if kind == gains]
        faster, neither = (sum(said["verdict"] == verdict for said in own) for verdict in ("faster", "no_difference"))
        held = sum(bool(said["speedup"]) and said["speedup_low"] <= truth <= said["speedup_high"] for said in own)
        times = sorted(said["seconds"] for said in own)
        counts = f"{faster} | {neither} | {len(own) - faster - neither} | {held} of {len(own)}"
        print(f"| {truth} | {counts} | {times[len(times) // 2]:.0f} s | {times[-1]:.0f} s |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["edits", "busy"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--comparisons", type=int, default=20, help="of each kind")
    parser.add_argument("--at-once", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder for the results; default: a temporary one")
    args = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        (root := (args.keep or Path(folder)).absolute()).mkdir(exist_ok=True)
        (judge_edits if args.part == "edits" else beside_neighbours)(root, args)


if __name__ == "__main__":
    main()
