"""Skipping ahead in real programs. Their times are sleeps, so a busy machine makes them longer and never shorter.

`steps: epoch` with a short first epoch spares most of these the ten seconds of an automatic window.
"""

import json
import socket

import pytest

from profsweep.capture.course import Course
from profsweep.postprocess.run_tables import analyse_into
from profsweep.results.record import RunRecord
from tests.rig.captures import Capture, script
from tests.rig.notices import figures_of, ids, ids_without_noise

pytestmark = pytest.mark.slow

LOOP = """
import os, sys, time, torch
from torch.utils.data import DataLoader
model = torch.nn.Linear(4, 1)
if "RANK" in os.environ:
    torch.distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
first, later = (DataLoader(torch.ones(size, 4), num_workers={workers}, shuffle=True) for size in (30, {batches}))
for epoch in range({epochs}):
    made = 0
    for batch in later if epoch else first:
        model(batch).sum().backward()
        time.sleep(0.03)
        optimizer.step()
        made += 1
    {ending}
print("THE END")
"""
VALIDATES_AND_SAVES = """
    model.eval()
    with torch.no_grad():
        for batch in DataLoader(torch.ones(5000, 4), num_workers=1, worker_init_fn=lambda _: time.sleep(1)):
            total = model(batch).sum()
            "RANK" in os.environ and torch.distributed.all_reduce(total)
            time.sleep(0.05)
    torch.save(model.state_dict(), "last.pt")
    model.train()
"""


def loop(folder, ending, batches=30, workers=0, epochs=1000):
    return script(folder, LOOP.format(ending=ending.strip(), batches=batches, workers=workers, epochs=epochs))


def course_of(run):
    return Course(json.loads((run.out / "course.json").read_text())["entries"])


def with_total(run, **total):
    return analyse_into(run.out, RunRecord("run", "point", "none", total=total), {})


def test_two_ranks_end_a_long_epoch_and_a_long_validation_together(tmp_path):
    command = loop(tmp_path, VALIDATES_AND_SAVES, batches=100_000, workers=1)
    settings = "epoch=true skip_ahead=true ahead_seconds=32 launcher=srun ranks=2"
    run = Capture(tmp_path, command, settings=settings, tasks=2).expect()

    course, metrics = course_of(run), run.analysis.metrics
    validation = course.pauses[0]
    assert 251 < metrics["validation_s"] < 500 and validation.seconds < 30
    assert validation.passes[0].first_s - validation.began_s > 1  # the workers' start belongs to it
    assert course.obeyed and [pause.phase for pause in course.pauses[:3]] == ["validation", "checkpoint", "validation"]


def test_loaders_of_two_lengths_give_no_epoch(tmp_path):
    run = Capture(tmp_path, loop(tmp_path, "pass", batches=9999), settings="epoch=true skip_ahead=true ahead_seconds=3")

    in_epochs, in_steps = with_total(run.expect(), epochs=10), with_total(run, steps=5000)
    assert (in_epochs.metrics["total_s"], ids_without_noise(in_epochs.warnings)) == (None, ["epochs_differ"])
    assert in_steps.metrics["total_s"] > 150 and in_steps.metrics["epoch_s"] is None


def test_a_condition_that_has_not_held_makes_the_answer_a_lower_bound(tmp_path):
    ending = """
    model.eval(); torch.no_grad()(model)(batch); model.train()
    if epoch % 2 == 0:
        torch.save(0, "last.pt")
    if epoch % 500 == 499:
        torch.save(0, "kept.pt")
    """
    run = Capture(tmp_path, loop(tmp_path, ending), settings="epoch=true skip_ahead=true ahead_seconds=5").expect()

    assert figures_of(run.analysis.caveats, "condition_not_met") == {"lines": ["train.py:20"]}
    assert run.analysis.metrics["at_least"]


def test_an_epoch_includes_its_end_even_if_that_is_no_validation(tmp_path):
    run = Capture(tmp_path, loop(tmp_path, "time.sleep(1)"), settings="epoch=true skip_ahead=true ahead_seconds=4")

    metrics = run.expect().analysis.metrics
    assert metrics["epoch_s"] - metrics["window_ms"] / 1000 == pytest.approx(1, abs=0.5)
    assert (metrics["at_least"], ids_without_noise(run.analysis.caveats)) == (True, ["pause_not_seen", "what_was_seen"])


def test_a_program_that_cannot_take_a_short_epoch_keeps_its_window(tmp_path):
    run = Capture(tmp_path, loop(tmp_path, "assert made == 30"), settings="epoch=true skip_ahead=true").expect()

    assert ids(run.outcome.warnings) == ["ended_after_window"] and "failed_ahead" in ids(run.analysis.caveats)
    assert (run.analysis.metrics["steps"], run.analysis.metrics["at_least"]) == (30, True)


@pytest.mark.parametrize("upload", ["socket.create_connection(server)", "kept.send(b'!')", "os.system('echo UP$?')"])
def test_a_program_that_has_skipped_ahead_announces_nothing(tmp_path, upload):
    with socket.create_server(("127.0.0.1", 0)) as server:
        command = loop(tmp_path, f"made < 30 and {upload}")
        connect = f"import socket\nserver = {server.getsockname()}\nkept = socket.create_connection(server)"
        script(tmp_path, connect + (tmp_path / "train.py").read_text())
        run = Capture(tmp_path, command, settings="epoch=true skip_ahead=true").expect()
        server.setblocking(False)
        with server.accept()[0] as kept, pytest.raises(BlockingIOError):
            assert kept.recv(1) == b""
            server.accept()
    assert "UP0" not in run.log and "held_before_contact" in ids(run.analysis.caveats)


def test_no_line_of_the_shell_follows_a_training_that_ended_by_skipping(tmp_path):
    python, file = loop(tmp_path, "pass", epochs=3)
    run = Capture(tmp_path, ["bash", "-c", f"{python} {file}; echo AFTER$?"], settings="epoch=true").expect()

    assert "THE END" in run.log and "AFTER0" not in run.log
    assert run.analysis.metrics["total_s"] is None


@pytest.mark.parametrize("settings", ["divert_checkpoints=false", "writable=[cache]"])
def test_a_job_that_may_write_for_real_does_not_skip_ahead(tmp_path, settings):
    (tmp_path / "cache").mkdir()
    command = loop(tmp_path, "open('cache/complete', 'w').close()")
    run = Capture(tmp_path, command, settings=f"epoch=true {settings}", fresh="writable" in settings).expect()

    assert not (tmp_path / "cache/complete").exists() and "no_skipping_ahead" in ids(run.analysis.caveats)


LIGHTNING = """
import time, torch, lightning
from lightning.pytorch.callbacks import EarlyStopping, ModelCheckpoint
class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 1)
    def training_step(self, batch):
        time.sleep(0.02)
        return self.layer(batch).sum()
    def validation_step(self, batch):
        time.sleep(0.05)
        self.log("loss", self.layer(batch).sum())
    def on_save_checkpoint(self, checkpoint):
        time.sleep(0.5)
    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.001)
savers = [ModelCheckpoint("epochs", every_n_epochs=2), ModelCheckpoint("steps", every_n_train_steps=500)]
lightning.Trainer(
    max_epochs=100, accumulate_grad_batches=2, limit_val_batches=10, check_val_every_n_epoch=10, logger=False,
    callbacks=[*savers, EarlyStopping("loss", patience=99)], enable_progress_bar=False,
).fit(Model(), *(torch.utils.data.DataLoader(torch.ones(size, 4)) for size in (80, 9999)))
"""
TRAINER = """
import time, torch, transformers
class Model(torch.nn.Linear):
    def forward(self, x, labels):
        time.sleep(0.02)
        return {"loss": super().forward(x).sum()}
    def state_dict(self):
        time.sleep(0.5)
        return super().state_dict()
data = [{"x": torch.ones(4), "labels": 0}] * 80
settings = transformers.TrainingArguments(
    "out", use_cpu=True, per_device_train_batch_size=1, per_device_eval_batch_size=4, gradient_accumulation_steps=2,
    num_train_epochs=100, eval_strategy="steps", eval_steps=400, save_steps=500, report_to=[],
)
transformers.Trainer(Model(4, 1), settings, train_dataset=data, eval_dataset=data).train()
"""


@pytest.mark.other_framework
@pytest.mark.parametrize(("program", "checkpoints"), [(LIGHTNING, 18), (TRAINER, 8)], ids=["Lightning", "Trainer"])
def test_a_trainers_limits_and_intervals_are_read_and_its_pauses_set_off(tmp_path, program, checkpoints):
    run = Capture(tmp_path, script(tmp_path, program), settings="epoch=true skip_ahead=true").expect()

    metrics = run.analysis.metrics
    assert run.analysis.tables["total"]["count"].tolist() == [4000, 10, checkpoints, 1]
    assert (metrics["total_epochs"], run.outcome.warnings) == (100, [])
    assert metrics["at_least"] == ("rare_stalls" in ids(run.analysis.caveats))
    assert 0.4 < metrics["validation_s"] < 1.5 and 0.5 < metrics["checkpoint_s"] < 1.5
    assert any(epoch.follows_cut for epoch in course_of(run).epochs)
