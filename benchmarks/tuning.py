"""Whether the patch that `tune` writes gives the speed-up that it promises.

    python -m benchmarks.tuning [NAME...] [--venv DIR] [--examples DIR] [--budget MINUTES] [--pairs N] [--keep DIR]

Each program is tuned on this machine, and `git apply` puts the patch into a copy. Both then run bare from start to
end, in turn. `--venv` has timm, torchvision and Pillow, and `--examples` is a clone of pytorch/examples. `transformers`
downloads DistilGPT2. Run it on an idle machine.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

import profsweep
from benchmarks import prediction
from profsweep import paths

RESNET = """\
import timm
import torch
from torch.utils.data import DataLoader
from torchvision import datasets, transforms

crop, flip = transforms.RandomResizedCrop(64), transforms.RandomHorizontalFlip()
augment = transforms.Compose([crop, flip, transforms.ToTensor()])
loader = DataLoader(datasets.ImageFolder("images", augment), batch_size=16, shuffle=True)
model = timm.create_model("resnet18", num_classes=4)
optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
for epoch in range(7):
    for images, labels in loader:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
"""
FINE_TUNING = """\
from pydoc_data.topics import topics

from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments

tokens = AutoTokenizer.from_pretrained("base")("\\n".join(topics.values()), return_tensors="pt").input_ids[0]
data = [{"input_ids": row, "labels": row} for row in tokens.unfold(0, 32, 32)]
model = AutoModelForCausalLM.from_pretrained("base")
arguments = TrainingArguments(
    "out",
    use_cpu=True,
    per_device_train_batch_size=2,
    max_steps=100,
    optim="adamw_torch",
    save_strategy="no",
)
Trainer(model, arguments, train_dataset=data).train()
"""
CLIPPING = """\
import time

import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader


class Rows(torch.utils.data.Dataset):
    def __init__(self, count):
        self.rows = torch.randn(count, 256)

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        time.sleep(0.0005)  # as from a shared file system
        return self.rows[index], self.rows[index, :10].argmax()


class Classifier(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(256, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 10))

    def training_step(self, batch):
        return nn.functional.cross_entropy(self.net(batch[0]), batch[1])

    def validation_step(self, batch):
        self.log("loss", self.training_step(batch))

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), lr=1e-4)


training = DataLoader(Rows(6400), 32, shuffle=True)
validation = DataLoader(Rows(3200), 32)
trainer = lightning.Trainer(max_epochs=6, gradient_clip_val=1.0, enable_progress_bar=False)
trainer.fit(Classifier(), training, validation)
"""
# Photograph-sized JPEG files, whose class is their tint. The arguments are a folder and a number.
PICTURES = """
import pathlib, sys, numpy, PIL.Image
chance = numpy.random.default_rng(0)
for number in range(int(sys.argv[2])):
    (folder := pathlib.Path(sys.argv[1], str(number % 4))).mkdir(parents=True, exist_ok=True)
    pixels = chance.integers(200, size=(60, 80, 3)) + 55 * numpy.eye(4, 3)[number % 4]
    PIL.Image.fromarray(pixels.astype("uint8")).resize((800, 600)).save(folder / f"{number}.jpg", quality=90)
"""


def quickstart(folder, args):
    folder.mkdir()
    shutil.copy(paths.ROOT / "examples/quickstart/train.py", folder)
    return {"command": "python train.py --epochs 4"}


def nano_gpt(folder, args):
    command = prediction.nano_gpt(folder, args)["command"]
    return {"command": f"{command} --max_iters=1000 --eval_interval=100 --eval_iters=20", "total": {"steps": 1001}}


def resnet(folder, args):
    folder.mkdir()
    subprocess.run([args.venv / "bin/python", "-c", PICTURES, folder / "images", "800"], check=True)
    (folder / "train.py").write_text(RESNET)
    return {"command": f"{args.venv}/bin/python train.py"}


def fine_tuning(folder, args):
    """On Python's own help texts."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    for kind in (AutoModelForCausalLM, AutoTokenizer):
        kind.from_pretrained("distilbert/distilgpt2").save_pretrained(folder / "base")
    (folder / "train.py").write_text(FINE_TUNING)
    return {"command": "python train.py"}


def clipping(folder, args):
    folder.mkdir()
    (folder / "train.py").write_text(CLIPPING)
    return {"command": "python train.py"}


def imagenet(folder, args):
    shutil.copytree(args.examples / "imagenet", folder)
    for part, count in (("train", "320"), ("val", "96")):
        subprocess.run([args.venv / "bin/python", "-c", PICTURES, folder / "pictures" / part, count], check=True)
    options = "--arch shufflenet_v2_x0_5 --epochs 8 -b 8 -j 0 --lr 0.01"
    return {"command": f"{args.venv}/bin/python main.py pictures {options}"}


PROGRAMS = {
    "quickstart": quickstart,
    "nanoGPT": nano_gpt,
    "timm": resnet,
    "transformers": fine_tuning,
    "Lightning": clipping,
    "imagenet": imagenet,
}


def bare_s(folder):
    command, began = yaml.safe_load((folder / "config.yaml").read_text())["command"], time.monotonic()
    subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True)
    return time.monotonic() - began


def measure(name, folder, args):
    if not folder.exists():  # otherwise the search resumes
        config = PROGRAMS[name](folder, args) | {"profilers": "none", "resources": {"gpus": 0, "cpus": 2}}
        (folder / "config.yaml").write_text(yaml.safe_dump(config, width=999))
    tuned = profsweep.tune(folder, budget=args.budget)
    print(tuned.answer, *tuned.edit_lines, *tuned.cautions, sep="\n", file=sys.stderr)
    promised, timed = "No gain", ""
    if tuned.confirmed:
        promised = "{speedup:.2f} ({speedup_low:.2f} to {speedup_high:.2f})".format(**tuned.trials.iloc[-1])
    if tuned.confirmed and args.pairs:
        sides = [
            Path(shutil.copytree(folder, f"{folder}-{kind}", ignore=shutil.ignore_patterns("results"))) for kind in "ab"
        ]
        subprocess.run(["git", "apply", tuned.patch], cwd=sides[1], check=True)
        seconds = {side: [] for side in sides}
        for pair in range(args.pairs):
            for side in sides[:: -1 if pair % 2 else 1]:
                seconds[side].append(bare_s(side))
        print("Bare runs, s:", *([round(one, 1) for one in own] for own in seconds.values()), file=sys.stderr)
        timed = f"{sum(seconds[sides[0]]) / sum(seconds[sides[1]]):.2f}"
        for side in sides:
            shutil.rmtree(side)
    remedies = tuned.trials["remedies"].iloc[-1] if tuned.confirmed else ""
    print(f"| {name} | {remedies} | {promised} | {timed} | {tuned.minutes:.1f} min |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PROGRAMS))
    parser.add_argument("--venv", type=lambda path: Path(path).absolute(), default="venv")
    parser.add_argument("--examples", type=Path, default="examples")
    parser.add_argument("--budget", type=float, default=30, help="minutes for each search")
    parser.add_argument("--pairs", type=int, default=2, help="bare runs of the original and of the patched program")
    parser.add_argument("--keep", type=Path, help="a folder for the results; default: a temporary one")
    args = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    print("| Program | Remedies | Promised | Bare | Search |")
    with tempfile.TemporaryDirectory() as folder:
        (root := (args.keep or Path(folder)).absolute()).mkdir(exist_ok=True)
        for name in args.names or PROGRAMS:
            measure(name, root / name, args)


if __name__ == "__main__":
    main()
