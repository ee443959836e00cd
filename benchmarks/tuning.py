"""Whether the edits that `tune` prints give the speed-up that it promises.

    python -m benchmarks.tuning [NAME...] [--budget MINUTES] [--pairs N] [--keep DIR]

Each program is tuned on this machine. The printed edits are then made in a copy, which runs bare in turn with the
original. `timm` needs timm, torchvision and Pillow, and `transformers` downloads DistilGPT2. Run it on an idle machine.
"""

import argparse
import ast
import os
import re
import shutil
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats

import profsweep
from benchmarks.prediction import bare, nano_gpt
from profsweep import paths

TIMED_S, HAND_SET_ROUNDS = 12, 4
HAND_SET_WORKERS = (4, 8, 12, 16)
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
for epoch in range(1000):
    for images, labels in loader:
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(images), labels)
        loss.backward()
        optimizer.step()
"""
FINE_TUNING = """\
from pydoc_data.topics import topics

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer, Trainer, TrainingArguments

tokens = AutoTokenizer.from_pretrained("base")("\\n".join(topics.values()), return_tensors="pt").input_ids[0]
data = [{"input_ids": row, "labels": row} for row in tokens.unfold(0, 32, 32)]
model = AutoModelForCausalLM.from_pretrained("base")
arguments = TrainingArguments("out", use_cpu=True, per_device_train_batch_size=2, optim="adamw_torch", report_to=[])
Trainer(model, arguments, train_dataset=data).train()
"""


def quickstart(folder: Path) -> str:
    folder.mkdir()
    shutil.copy(paths.ROOT / "examples/quickstart/train.py", folder)
    return "python train.py"


def resnet(folder: Path) -> str:
    """On photograph-sized JPEG files, whose class is their tint."""
    from PIL import Image

    random = np.random.default_rng(0)
    for number in range(800):
        (path := folder / "images" / str(number % 4) / f"{number}.jpg").parent.mkdir(parents=True, exist_ok=True)
        pixels = random.integers(200, size=(60, 80, 3)) + 55 * np.eye(4, 3)[number % 4]
        Image.fromarray(pixels.astype(np.uint8)).resize((800, 600), Image.Resampling.BICUBIC).save(path, quality=90)
    (folder / "train.py").write_text(RESNET)
    return "python train.py"


def fine_tuning(folder: Path) -> str:
    """On Python's own help texts."""
    from transformers import AutoModelForCausalLM, AutoTokenizer

    for kind in (AutoModelForCausalLM, AutoTokenizer):
        kind.from_pretrained("distilbert/distilgpt2").save_pretrained(folder / "base")
    (folder / "train.py").write_text(FINE_TUNING)
    return "python train.py"


PROGRAMS = {
    "quickstart": quickstart,
    "nanoGPT": lambda folder: nano_gpt(folder, Path())["command"],
    "timm": resnet,
    "transformers": fine_tuning,
}


class _Editor(ast.NodeTransformer):
    """Does what a line of the output tells its reader to."""

    def __init__(self, edits: list[dict[str, Any]]) -> None:
        self.left = edits

    def visit(self, node: Any) -> Any:
        if not isinstance(node, ast.stmt):
            return self.generic_visit(node)
        own = [edit for edit in self.left if edit["line"] == node.lineno]
        self.left = [edit for edit in self.left if edit not in own]
        node, above = self.generic_visit(node), []
        for text in (edit["edit"] for edit in own):
            if "(..., " in text:
                added = ast.parse(text).body[0].value.keywords
                call = next(inner for inner in ast.walk(node) if isinstance(inner, ast.Call))
                call.keywords = [old for old in call.keywords if old.arg not in {new.arg for new in added}] + added
            elif text.endswith("# above this line"):
                above += ast.parse(text).body
            elif text.startswith("with "):
                node = ast.With(ast.parse(f"{text}\n pass").body[0].items, [node], lineno=node.lineno)
            else:
                node = ast.parse(text).body[0]
        return [*above, node]


def edited(folder: Path, edits: list[dict[str, Any]]) -> Path:
    copy = folder.with_name(f"{folder.name}-edited")
    shutil.copytree(folder, copy, ignore=shutil.ignore_patterns("results"), dirs_exist_ok=True)
    for file in {edit["file"] for edit in edits}:
        editor = _Editor([edit for edit in edits if edit["file"] == file])
        (copy / file).write_text(ast.unparse(editor.visit(ast.parse((copy / file).read_text()))))
        assert not editor.left, editor.left
    return copy


def step_ms(command: str, folder: Path) -> float:
    """Over TIMED_S seconds after the first ten updates."""
    times = bare(command, folder, os.environ, enough=lambda times: len(times) > 11 and times[-1] > times[10] + TIMED_S)
    return float(1000 * np.diff(times[10:]).mean())


def measure(name: str, folder: Path, budget: float, turns: int) -> None:
    if not (kept := folder / "command").exists():  # else the search resumes
        kept.write_text(PROGRAMS[name](folder))
    command = kept.read_text()
    os.chdir(folder)
    tuned = profsweep.tune(command=command, budget=budget)
    runs = len(list(tuned.folder.glob("runs/*")))
    cost, promised, timed = f"{tuned.minutes:.1f} min, {runs} runs", "no gain", ""
    print(tuned.answer, *tuned.edit_lines, *tuned.cautions, sep="\n", file=sys.stderr)
    if tuned.confirmed:
        promised = "{speedup:.2f} ({speedup_low:.2f} to {speedup_high:.2f})".format(**tuned.trials.iloc[-1])
        copy = edited(folder, tuned.edits.to_dict("records"))
        pairs = np.array([[step_ms(command, side) for side in (folder, copy)] for _ in range(turns)])
        ratios = np.log(pairs[:, 0] / pairs[:, 1])
        low, high = np.exp(stats.ttest_1samp(ratios, 0).confidence_interval())
        timed = f"{np.exp(ratios.mean()):.2f} ({low:.2f} to {high:.2f})"
        print("Bare steps, ms:", pairs.round(1).tolist(), file=sys.stderr)
    edits = "; ".join(f"`{re.sub('  #.*', '', text)}`" for text in tuned.edits["edit"])
    print(f"| {name} | {edits} | {promised} | {timed} | {cost} |", flush=True)
    if name == "quickstart" and tuned.confirmed:
        sides = {"edited": (command, copy), **{n: (f"{command} --workers {n}", folder) for n in HAND_SET_WORKERS}}
        means = np.mean([[step_ms(*side) for side in sides.values()] for _ in range(HAND_SET_ROUNDS)], axis=0)
        print(f"In turn with each --workers, ms: {dict(zip(sides, means.round(1).tolist(), strict=True))}.")
        print(f"The edited program has {means[1:].min() / means[0]:.0%} of the best speed that is set by hand.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(PROGRAMS))
    parser.add_argument("--budget", type=float, default=30, help="minutes for each search")
    parser.add_argument("--pairs", type=int, default=4, help="bare runs of the original and of the edited program")
    parser.add_argument("--keep", type=Path, help="a folder for the results; default: a temporary one")
    args = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    print("| Program | Edits | Promised | Bare | The search |")
    with tempfile.TemporaryDirectory() as folder:
        (root := (args.keep or Path(folder)).absolute()).mkdir(exist_ok=True)
        for name in args.names or PROGRAMS:
            measure(name, root / name, args.budget, args.pairs)


if __name__ == "__main__":
    main()
