"""Predicts whole trainings from one short job each, and then runs them with the time and memory that were given.

    python -m benchmarks.prediction [NAME...] [--venv DIR] [--examples DIR] [--keep DIR]

Both jobs go through the tests' Slurm cluster, which holds a job to its `--time` and `--mem`. So it needs root.
`--venv` has anemoi and torchvision, as examples/aifs/cpu.yaml says, and `--examples` is a clone of pytorch/examples.
Run it on an idle machine.
"""

import argparse
import os
import pickle
import re
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import yaml

import profsweep
from tests.rig.slurm import Cluster

PROGRAMS = Path(__file__).parents[2] / "shared" / "programs"
LIGHTNING = """
import lightning, torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        layers = [layer for size in (3, 32, 32) for layer in (nn.Conv2d(size, 32, 3), nn.BatchNorm2d(32), nn.ReLU())]
        self.net = nn.Sequential(*layers, nn.Flatten(), nn.Linear(32 * 26 * 26, 128), nn.ReLU(), nn.Linear(128, 10))

    def training_step(self, batch):
        return nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def validation_step(self, batch):
        self.log("loss", self.training_step(batch))

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())

def loader(size, **options):
    return DataLoader(TensorDataset(torch.randn(size, 3, 32, 32), torch.randint(10, (size,))), 32, **options)

trainer = lightning.Trainer(max_epochs=6, enable_progress_bar=False)
trainer.fit(Classifier(), loader(32_000, shuffle=True), loader(32_000))
"""
TRAINER = """
import torch, transformers

model = transformers.GPT2LMHeadModel(
    transformers.GPT2Config(vocab_size=256, n_positions=64, n_embd=128, n_layer=2, n_head=4)
)
data = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(256, (16_000, 64))]
settings = transformers.TrainingArguments(
    "out", use_cpu=True, per_device_train_batch_size=4, gradient_accumulation_steps=2, num_train_epochs=4,
    eval_strategy="steps", eval_steps=1500, save_steps=500, save_total_limit=2, disable_tqdm=True,
)
transformers.Trainer(model, settings, train_dataset=data, eval_dataset=data[:12_000]).train()
"""
PICTURES = """
import pathlib, numpy, PIL.Image
chance = numpy.random.default_rng(0)
for part, count in (("train", 2400), ("val", 1500)):
    for number in range(count):
        (folder := pathlib.Path("pictures", part, str(number % 10))).mkdir(parents=True, exist_ok=True)
        picture = PIL.Image.fromarray(chance.integers(256, size=(24, 32, 3), dtype="uint8")).resize((320, 240))
        picture.save(folder / f"{number}.jpg")
"""


def nano_gpt(folder: Path, args: argparse.Namespace) -> dict[str, Any]:
    shutil.copytree(PROGRAMS / "nanoGPT", folder)
    (data := folder / "data" / "random").mkdir(parents=True)
    (data / "meta.pkl").write_bytes(pickle.dumps({"vocab_size": 65}))
    for part in ("train", "val"):
        np.random.default_rng(0).integers(65, size=10**6, dtype=np.uint16).tofile(data / f"{part}.bin")
    model = "--block_size=64 --n_layer=4 --n_head=4 --n_embd=128 --batch_size=6 --gradient_accumulation_steps=2"
    length = "--max_iters=4500 --eval_interval=250 --eval_iters=200"  # as often and as long as in its own small config
    command = f"python train.py --device=cpu --compile=False --dataset=random {model} {length}"
    return {"command": command, "total": {"steps": 4501}}


def lightning(folder: Path, args: argparse.Namespace) -> dict[str, Any]:
    folder.mkdir()
    (folder / "train.py").write_text(LIGHTNING)
    return {"command": "python train.py"}


def trainer(folder: Path, args: argparse.Namespace) -> dict[str, Any]:
    folder.mkdir()
    (folder / "train.py").write_text(TRAINER)
    return {"command": "python train.py"}


def imagenet(folder: Path, args: argparse.Namespace) -> dict[str, Any]:
    shutil.copytree(args.examples / "imagenet", folder)
    subprocess.run([args.venv / "bin" / "python", "-c", PICTURES], cwd=folder, check=True)
    command = f"{args.venv}/bin/python main.py pictures --arch shufflenet_v2_x0_5 --epochs 10 -b 16 -j 2 --lr 0.01"
    return {"command": command, "total": {"epochs": 10}}


def aifs(folder: Path, args: argparse.Namespace) -> dict[str, Any]:
    profsweep.init(folder, example="aifs")
    subprocess.run([args.venv / "bin" / "python", "random_data.py"], cwd=folder, check=True, capture_output=True)
    flags = "dataloader.batch_size.training=1 dataloader.limit_batches.training=1000 training.max_epochs=8"
    return {
        "command": f"{args.venv}/bin/anemoi-training train --config-name=tiny {flags}",
        "env": {"ANEMOI_BASE_SEED": "1000"},
    }


MAKERS = {"nanoGPT": nano_gpt, "Lightning": lightning, "Trainer": trainer, "imagenet": imagenet, "AIFS": aifs}


def predict(folder: Path, name: str, args: argparse.Namespace) -> tuple[dict[str, Any], dict[str, Any], str]:
    """The config, the run's row, and the options for sbatch as they were printed."""
    config = MAKERS[name](folder, args)
    config["env"] = {"OMP_NUM_THREADS": "1", **config.get("env", {})}
    config |= {"profilers": "none", "resources": {"gpus": 0, "cpus": 2, "mem_gb": 8}}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    result = profsweep.run(folder, slurm=True, quiet=True)
    (row,) = result.summary.to_dict("records")
    assert row["status"] == "ok", row["error"]
    (whole,) = result.whole
    print(name, *whole.lines, *whole.caveats, row["warnings"], sep="\n  ", file=sys.stderr, flush=True)
    return config, row, re.findall(r"#SBATCH (\S+ \S+)", whole.request)[0]


def run_whole(cluster: Cluster, folder: Path, config: dict[str, Any], options: str) -> tuple[str, float, float]:
    """The job's state, and the seconds and megabytes that Slurm says it used."""
    exports = "".join(f"export {name}={value}\n" for name, value in config["env"].items())
    (folder / "job.sbatch").write_text(f"#!/bin/bash\n#SBATCH -c 2 {options}\n{exports}{config['command']}\n")
    job = cluster.run("sbatch", "--parsable", f"--chdir={folder}", str(folder / "job.sbatch"))
    subprocess.run(["sbatch", "--wait", f"--dependency=afterany:{job}", "-o", os.devnull, "--wrap=sleep 2", "-Q"])
    listing = cluster.run("sacct", "-nPj", f"{job}.batch", "--noconvert", "--format=State,ElapsedRaw,MaxRSS")
    state, seconds, memory = listing.split("|")
    return state, float(seconds), float(memory.rstrip("K") or "nan") / (1024 if memory.endswith("K") else 2**20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--venv", type=lambda path: Path(path).absolute(), default="venv")
    parser.add_argument("--examples", type=Path, default="examples")
    parser.add_argument("--only-predict", action="store_true")
    parser.add_argument("--keep", type=Path, help="a new folder for the results; default: a temporary one")
    args = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    if reason := Cluster.missing():
        sys.exit(f"This benchmark {reason}.")
    with ExitStack() as stack:
        root = (args.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))).absolute()
        root.mkdir(exist_ok=True)
        cluster = Cluster(Path(tempfile.mkdtemp(prefix="slurm-")), kills_over_memory=True)
        stack.callback(cluster.stop)
        cluster.start()
        os.environ.update(cluster.env)
        print("| Program | Predicted | Took | Off by | Asked for | Used | Times the time | Times the memory | State |")
        for name in args.names or MAKERS:
            config, row, options = predict(root / name, name, args)
            if args.only_predict:
                continue
            state, seconds, used_mb = run_whole(cluster, root / name, config, options)
            print(
                f"| {name} | {row['total_s']:.0f} s ({row['total_low_s']:.0f} to {row['total_high_s']:.0f}) "
                f"| {seconds:.0f} s | {row['total_s'] / seconds - 1:+.1%} | `{options}` | {used_mb:,.0f} MB "
                f"| {60 * row['request_minutes'] / seconds:.2f} | {1024 * row['request_mem_gb'] / used_mb:.2f} "
                f"| {state} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
