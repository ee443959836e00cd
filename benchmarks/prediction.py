"""How well a short job with no settings predicts a long run of the same command.

    python -m benchmarks.prediction known [NAME...]
    python -m benchmarks.prediction real [NAME...] [--aifs-venv DIR]

`known` runs the programs of ../shared/programs here. `real` runs other people's through the tests' Slurm cluster, so it
needs root and Slurm. In a bare run, one optimizer hook notes the time of each update. Run it on an idle machine.
"""

import argparse
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import yaml

import profsweep
from tests.rig.slurm import Cluster

PROGRAMS = Path(__file__).parents[2] / "shared" / "programs"
BARE_SECONDS = 40
# No bare run of minutes would know the mean of the random programs as well as their distribution does.
RANDOM_MEAN_MS = 60
MODES = ["flat50", "flat70", "every10", "every25", "sorted", "restart", "persistent", "drift"]
KNOWN = {
    **{mode: f"python uneven.py {mode}" for mode in (*MODES, *(f"random{number}" for number in range(1, 7)))},
    **{name: f"python {name}.py" for name in ("prefetch", "module_transform", "optimizer_slices")},
    "rank0_eval": "torchrun --standalone --nproc_per_node=2 rank0_eval.py",
}
# From the times between updates to those of the steps: three updates make one, or every tenth waits for validation.
STEPS: dict[str, Callable[[Any], Any]] = {
    "optimizer_slices": lambda gaps: gaps[2 : 2 + (len(gaps) - 2) // 3 * 3].reshape(-1, 3).sum(axis=1),
    "rank0_eval": lambda gaps: np.delete(gaps, np.s_[9::10]),
}
HOOK = """
import importlib.util, os, sys, time

class AfterTorch:
    def find_spec(self, name, path, target=None):
        if name != "torch.optim.sgd":
            return None
        sys.meta_path.remove(self)
        log = open(os.environ["UPDATES"], "a", buffering=1)
        hook = sys.modules["torch.optim.optimizer"].register_optimizer_step_post_hook
        hook(lambda *_: print(time.time(), file=log))

if os.environ.get("RANK", "0") == "0":
    sys.meta_path.insert(0, AfterTorch())
"""
TRAINER = """
import torch, transformers

model = transformers.GPT2LMHeadModel(
    transformers.GPT2Config(vocab_size=256, n_positions=64, n_embd=128, n_layer=2, n_head=4)
)
data = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(256, (20_000, 64))]
settings = transformers.TrainingArguments(
    "out", use_cpu=True, per_device_train_batch_size=4, gradient_accumulation_steps=2, num_train_epochs=100
)
transformers.Trainer(model, settings, train_dataset=data).train()
"""


def bare(
    command: str,
    folder: Path,
    env: Mapping[str, str],
    seconds: float = 7200,
    enough: Callable[[Any], bool] | None = None,
) -> Any:
    """Seconds from the command's start to each update, until those are `enough`."""
    with tempfile.TemporaryDirectory() as hook:
        (Path(hook) / "sitecustomize.py").write_text(HOOK)
        (log := Path(hook) / "updates").touch()
        env, quiet = {**env, "PYTHONPATH": hook, "UPDATES": str(log)}, subprocess.DEVNULL
        start = time.time()
        job = subprocess.Popen(["bash", "-c", command], cwd=folder, env=env, stdout=quiet, stderr=quiet)

        def times() -> Any:
            return np.array(log.read_text().split("\n")[:-1], float) - start

        while job.poll() is None and time.time() < start + seconds and not (enough and enough(times())):
            time.sleep(1)
        with suppress(psutil.Error):
            for process in [*psutil.Process(job.pid).children(recursive=True), job]:
                process.send_signal(signal.SIGKILL)
        job.wait()
        return times()


def known(root: Path, names: list[str]) -> None:
    os.chdir(folder := shutil.copytree(PROGRAMS, root / "programs"))
    print("| Program | Bare run, ms | profsweep, ms | Off by | Stated interval | Window, s | `steady` |")
    for name in names or KNOWN:
        command = KNOWN[name]
        result = profsweep.run(command=command, settings={"profilers": "none"}, out=root / name, quiet=True)
        (row,) = result.summary.to_dict("records")
        assert row["status"] == "ok", row["error"]
        truth, mean = RANDOM_MEAN_MS, row["step_ms_mean"]
        if not name.startswith("random"):
            truth = 1000 * STEPS.get(name, np.array)(np.diff(bare(command, folder, os.environ, BARE_SECONDS))).mean()
        print(
            f"| `{name}` | {truth:.1f} | {mean:.1f} | {mean / truth - 1:+.1%} | {row['mean_error_pct']:.1f}% "
            f"| {row['steps'] * mean / 1000:.0f} | {row['steady']} |",
            flush=True,
        )


def nano_gpt(folder: Path, _: Path) -> dict[str, Any]:
    shutil.copytree(PROGRAMS / "nanoGPT", folder)
    (data := folder / "data" / "random").mkdir(parents=True)
    (data / "meta.pkl").write_bytes(pickle.dumps({"vocab_size": 65}))
    for part in ("train", "val"):
        np.random.default_rng(0).integers(65, size=10**6, dtype=np.uint16).tofile(data / f"{part}.bin")
    model = "--block_size=64 --n_layer=4 --n_head=4 --n_embd=128 --batch_size=6 --gradient_accumulation_steps=2"
    return {"command": f"python train.py --device=cpu --compile=False --dataset=random --eval_iters=20 {model}"}


def trainer(folder: Path, _: Path) -> dict[str, Any]:
    folder.mkdir()
    (folder / "train.py").write_text(TRAINER)
    # Only with --multi_gpu does accelerate start the ranks itself. On CPUs they use gloo.
    return {"command": "accelerate launch --multi_gpu --num_processes 2 train.py"}


def aifs(folder: Path, venv: Path) -> dict[str, Any]:
    profsweep.init(folder, example="aifs")
    subprocess.run([venv / "bin" / "python", "random_data.py"], cwd=folder, check=True, capture_output=True)
    flags = "dataloader.batch_size.training=1 training.num_sanity_val_steps=0 diagnostics.enable_checkpointing=false"
    return {
        "command": f"{venv}/bin/anemoi-training train --config-name=tiny {flags}",
        "env": {"ANEMOI_BASE_SEED": "1000"},
    }


def real(root: Path, names: list[str], venv: Path, runs: int) -> None:
    programs = {"nanoGPT": nano_gpt, "Trainer": trainer, "AIFS": aifs}
    print("| Program | Window | Stated interval | Predicted | Bare | Off by | A bare step in each tenth, ms |")
    if reason := Cluster.missing():
        sys.exit(f"This benchmark {reason}.")
    cluster = Cluster(Path(tempfile.mkdtemp(prefix="slurm-")))
    with ExitStack() as stack:
        stack.callback(cluster.stop)
        cluster.start()
        os.environ.update(cluster.env)
        for name in names or programs:
            folder = root / name
            config = programs[name](folder, venv)
            config["env"] = {"OMP_NUM_THREADS": "1", **config.get("env", {})}
            config |= {"profilers": "none", "resources": {"gpus": 0, "cpus": 2, "mem_gb": 4}}
            (folder / "config.yaml").write_text(yaml.safe_dump(config))
            for turn in range(runs):
                _predict_and_run(name, folder, config, folder / f"results-{turn}")


def _predict_and_run(name: str, folder: Path, config: dict[str, Any], out: Path) -> None:
    (row,) = profsweep.run(folder, slurm=True, out=out, quiet=True).summary.to_dict("records")
    assert row["status"] == "ok", row["error"]
    steps = 10 * int(row["steps"])
    predicted = row["startup_s"] + row["warmup_s"] + steps * row["step_ms_mean"] / 1000
    times = bare(config["command"], folder, os.environ | config["env"], enough=lambda times: len(times) >= steps)
    tenths = (f"{1000 * part.mean():.1f}" for part in np.array_split(np.diff(times[:steps]), 10))
    print(
        f"| {name} | {row['steps']:.0f} steps of {row['step_ms_mean']:.1f} ms | {row['mean_error_pct']:.1f}% "
        f"| {predicted:.0f} s | {times[steps - 1]:.0f} s | {predicted / times[steps - 1] - 1:+.1%} "
        f"| {', '.join(tenths)} |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["known", "real"])
    parser.add_argument("names", nargs="*")
    parser.add_argument("--aifs-venv", type=Path, default=Path("venv"), help="see examples/aifs/cpu.yaml")
    parser.add_argument("--runs", type=int, default=2, help="predictions of each real program, each with its bare run")
    parser.add_argument("--keep", type=Path, help="a new folder for the results; default: a temporary one")
    args = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as folder:
        root = (args.keep or Path(folder)).absolute()
        root.mkdir(exist_ok=True)
        if args.part == "known":
            known(root, args.names)
        else:
            real(root, args.names, args.aifs_venv.absolute(), args.runs)


if __name__ == "__main__":
    main()
