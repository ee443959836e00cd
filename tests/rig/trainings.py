"""What the probe says of a training in a fixed window, as a trial's account of it."""

import sys

import msgspec

from profsweep.trials.training.account import Training
from tests.rig.captures import PROGRAMS, Capture


def training_of(folder, command, settings="", kind="same", steps=100):
    """A command that is a string names traits of programs/tunable.py."""
    if isinstance(command, str):
        command = [sys.executable, PROGRAMS / "tunable.py", *command.split()]
    flags = " ".join(f"apply.{remedy}" for remedy in settings.split())
    record = Capture(folder, command, settings=f"record={steps} trial.kind={kind} {flags}").expect().record()
    assert not record["warnings"], record["warnings"]
    facts, feed = record["facts"], record["feed"]
    more = {
        "workers": feed.get("workers", -1),
        "samples": feed["samples_per_step"],
        "loop_limits": facts["loop_limits"],
        "is_coarse": "bf16" in settings,
        "epochs": list(range(0, steps, feed.get("epoch_batches") or steps)),
    }
    return msgspec.convert(facts["training"] | more, Training)
