"""Watched jobs whose events are found by their time, which needs an idle machine."""

import pickle
import shutil
import subprocess
import sys
from datetime import datetime

import numpy as np
import pytest
import torch

import profsweep
from profsweep.trace.watched import read_watched
from tests.rig.waiting import wait_for
from tests.rig.watched import finish, seconds_of, standing, start, wait_until
from tests.watch.test_on_slurm import PLANTED

LIGHTNING = """
import lightning, torch

class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = torch.nn.Sequential(torch.nn.Linear(16, 64), torch.nn.Dropout(), torch.nn.Linear(64, 1))

    def training_step(self, batch):
        return self.net(batch).square().mean()

    def validation_step(self, batch):
        self.log("loss", self.training_step(batch))

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters())

lightning.seed_everything(0)
loader, model = torch.utils.data.DataLoader(torch.randn(3000, 16), 8, shuffle=True, num_workers=1), Model()
lightning.Trainer(max_epochs=3, enable_progress_bar=False).fit(model, loader, loader)
torch.save({"model": model.state_dict()}, "ckpt.pt")
"""
TRAINER = """
import torch, transformers

transformers.set_seed(0)
config = transformers.GPT2Config(vocab_size=64, n_positions=16, n_embd=32, n_layer=1, n_head=2)
model = transformers.GPT2LMHeadModel(config)
data = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(64, (1600, 16))]
settings = transformers.TrainingArguments(
    "saved", use_cpu=True, per_device_train_batch_size=4, gradient_accumulation_steps=2, num_train_epochs=2,
    eval_strategy="steps", eval_steps=150, save_steps=100, disable_tqdm=True,
)
transformers.Trainer(model, settings, train_dataset=data, eval_dataset=data[:200]).train()
torch.save({"model": model.state_dict()}, "ckpt.pt")
"""
# Its length is worked out from readings of its counter, a second apart, so it must last several seconds anywhere.
NANO_GPT = (
    "--device=cpu --compile=False --dataset=random --block_size=16 --n_layer=2 --n_head=2 --n_embd=32 --dropout=0.1"
)
NANO_GPT += (
    " --batch_size=4 --gradient_accumulation_steps=2 --max_iters=4000 --eval_interval=500 --eval_iters=20 --out_dir=."
)


def line_with(comment):
    return next(number for number, line in enumerate(PLANTED.read_text().splitlines(), 1) if comment in line)


def test_planted_events_are_found_at_their_time_and_with_their_cause(slurm, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", slurm.env["PATH"])
    shutil.copy(PLANTED, tmp_path)
    (tmp_path / "job.sbatch").write_text(f"""#!/bin/bash
#SBATCH --nodes=2 --ntasks=4 --time=10 --mem=4G
srun {sys.executable} planted.py 1500 slow_loader=750 slow_rank=1000 leak=1220 save_every=200 workers=1
""")
    job, out = finish(tmp_path, "sbatch", "--parsable", "job.sbatch")[1].strip(), tmp_path / "out"
    log = tmp_path / "planted.log"
    wait_for(lambda: log.exists() and "step 1160 " in log.read_text(), "step 1160")
    print(*standing(out)["answer"], sep="\n")
    slurm.run("sbatch", "--partition=urgent", "--nodes=2", "--exclusive", "--output=/dev/null", "--wrap=true")
    slurm.start_now(job)
    wait_for(lambda: "COMPLETED" in slurm.run("sacct", "-XnDj", job, "--format=State"), "the end", 600)

    subprocess.run(["profsweep", "analyze", out], check=True)
    account, notes = profsweep.analyze(out), [line.split() for line in log.read_text().splitlines()]
    listing = slurm.run("env", "SLURM_TIME_FORMAT=%s", "sacct", "-XnDj", job, "--format=Start,End")
    (began, stopped), (resumed, ended) = (map(int, line.split()) for line in listing.splitlines())
    elapsed = stopped - began + ended - resumed
    print(f"sacct: {elapsed} s. The hours: {account.hours['seconds'].sum():.1f} s.")
    assert account.hours["seconds"].sum() == pytest.approx(elapsed, rel=0.02)

    def elapsed_at(event):
        unix = next(float(unix) for name, _, unix in notes if name == event)
        return unix - began if unix < resumed else stopped - began + unix - resumed

    wanted = [
        (
            elapsed_at("slow_loader"),
            "slower",
            "data_wait",
            "",
            f"planted.py:{line_with('the slow read')} in __getitem__",
        ),
        (elapsed_at("slow_rank"), "slower", "own_code", "3", f"planted.py:{line_with('the slow rank')} in <module>"),
        (stopped - began, "killed"),
        (elapsed_at("leak"), "leak", "", "0", f"planted.py:{line_with('the leak')} in <module>"),
    ]
    found = account.events[["elapsed_s", "event", "phase", "on_ranks", "lines"]].to_numpy().tolist()
    for (time, *cause), (true_time, *true_cause) in zip(found, wanted, strict=True):
        print(f"{cause[0]}: found at {time:.1f} s, planted at {true_time:.1f} s")
        assert (time, cause[: len(true_cause)]) == (pytest.approx(true_time, rel=0.05), true_cause)
    first = account.starts.iloc[0]
    last_step = max(int(step) for name, step, unix in notes if name == "step" and float(unix) < resumed)
    print(f"Lost: {first['lost_steps']} steps, truly {last_step - 1000}")
    assert (first["slurm_state"], first["lost_steps"]) == ("PREEMPTED", pytest.approx(last_step - 1000, rel=0.05))
    assert datetime.fromisoformat(first["time"]).timestamp() == pytest.approx(began, abs=1)


def test_a_job_that_hangs_until_its_time_limit_says_where(slurm, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", slurm.env["PATH"])
    (tmp_path / "train.py").write_text(
        "import time\ndef step(): time.sleep(0.01)\nfor _ in range(99): step()\ntime.sleep(999)\n"
    )
    watch = f"{sys.executable} -m profsweep watch --marker train:step --"
    job = slurm.run(
        "sbatch", "--parsable", "--time=1", f"--chdir={tmp_path}", f"--wrap={watch} {sys.executable} train.py"
    )
    wait_for(lambda: "TIMEOUT" in slurm.run("sacct", "-Xnj", job, "--format=State"), "the time limit")
    event = profsweep.analyze(tmp_path / "watched" / job).events.iloc[-1]
    assert tuple(event[["event", "lines", "slurm_state"]]) == ("killed", "train.py:4 in <module>", "TIMEOUT")


@pytest.mark.parametrize(("name", "steps"), [("nanoGPT", 4001), ("Lightning", 1125), ("Trainer", 400)])
def test_the_weights_are_the_same_to_the_bit(shared, tmp_path, monkeypatch, name, steps):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    bare, watched = tmp_path / "bare", tmp_path / "watched"
    command = [sys.executable, "train.py", *(NANO_GPT.split() if name == "nanoGPT" else ())]
    if name == "nanoGPT":
        (data := shutil.copytree(shared / "programs/nanoGPT", bare) / "data/random").mkdir(parents=True)
        (data / "meta.pkl").write_bytes(pickle.dumps({"vocab_size": 65}))
        for part in ("train", "val"):
            np.random.default_rng(0).integers(65, size=10**5, dtype=np.uint16).tofile(data / f"{part}.bin")
    else:
        bare.mkdir()
        (bare / "train.py").write_text(LIGHTNING if name == "Lightning" else TRAINER)
    shutil.copytree(bare, watched)
    subprocess.run(command, cwd=bare, check=True, capture_output=True)
    assert finish(watched, *command)[0] == 0

    ours, theirs = (torch.load(folder / "ckpt.pt")["model"] for folder in (watched, bare))
    assert ours.keys() == theirs.keys() and all(torch.equal(ours[key], theirs[key]) for key in ours)
    account = profsweep.analyze(watched / "out")
    assert (standing(watched / "out")["steps"], account.warnings) == (steps, [])
    assert seconds_of(account)["validation"] > 0 and seconds_of(account)["checkpoint"] > 0
    planned = max(process.record.planned_steps or 0 for process in read_watched(watched / "out").processes)
    assert planned == pytest.approx(steps, abs=1)


@pytest.mark.parametrize("fault", ["head -c 9M /dev/zero >out/filler", "mount -o remount,ro out"])
@pytest.mark.parametrize("is_from_start", [True, False])
def test_the_training_finishes_on_a_full_or_read_only_file_system(tmp_path, fault, is_from_start):
    (out := tmp_path / "out").mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1M", "tmpfs", out], check=True)
    try:
        if is_from_start:
            subprocess.run(fault, shell=True, cwd=tmp_path)
        job = start(tmp_path, sys.executable, PLANTED, 50 if is_from_start else 600)
        if not is_from_start:
            wait_until(out, lambda now: now["steps"], "steps")
            subprocess.run(fault, shell=True, cwd=tmp_path)
        errors = job.communicate()[1]
        assert (job.returncode, torch.load(tmp_path / "last.pt")[0]) == (0, 50 if is_from_start else 600)
        assert "not watched" in errors if is_from_start else (errors, standing(out)["steps"] < 600) == ("", True)
    finally:
        subprocess.run(["umount", "--lazy", out], check=True)
