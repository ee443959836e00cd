"""A profile never replaces, deletes or adds to the checkpoints of a real run."""

import pytest

from tests.rig.captures import Capture, script

pytestmark = pytest.mark.slow

PLAIN = """
    import itertools, os, pathlib, pickle, shutil, torch
    torch.save(1, "cache.pt")
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step in itertools.count():
        model(torch.ones(1)).backward()
        optimizer.step()
        {}
"""
LIGHTNING = """
    import lightning, torch
    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)
        def training_step(self, batch):
            return self.layer(batch).sum()
        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)
    saving = dict(every_n_train_steps=2, save_last={}, enable_version_counter=False)
    saver = lightning.pytorch.callbacks.ModelCheckpoint("out", **saving)
    trainer = lightning.Trainer(callbacks=saver, logger=False, max_epochs=-1)
    trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(100, 1)))
"""
TRANSFORMERS = """
    from transformers import Trainer
    import torch, transformers
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(vocab_size=8, n_embd=4, n_layer=1, n_head=1))
    arguments = transformers.TrainingArguments("out", save_steps=2, save_total_limit=1, max_steps=999, report_to=[])
    data = [{"input_ids": torch.ones(4).long(), "labels": torch.ones(4).long()}] * 64
    class Log(transformers.TrainerCallback):
        def on_train_begin(self, args, *_, **__):
            assert open(f"{args.output_dir}/state").read() == "real"
    Trainer(model, arguments, train_dataset=data, callbacks=[Log]).train()
"""
REAL = ["out/last.pt", "out/best.pth.tar", "out/state", "out/last.ckpt", "out/checkpoint-1/model.safetensors"]
WAYS = {
    "over an existing one": PLAIN.format("torch.save(step, 'out/state'); assert torch.load('out/state') == step"),
    "numbered": PLAIN.format(
        "torch.save(step, pathlib.Path(f'out/{step}.pt')); step and os.remove(f'out/{step - 1}.pt')"
    ),
    "renamed": PLAIN.format(
        "torch.save(step, 'out/tmp'); os.replace('out/tmp', 'out/last.pt'); assert torch.load('out/last.pt') == step"
    ),
    "copied": PLAIN.format("torch.save(step, 'out/new.pt'); shutil.copy('out/new.pt', 'out/best.pth.tar')"),
    "opened": PLAIN.format(
        "file = open('out/last.pt', 'wb'); torch.save(step, file); file.close(); pickle.dumps(open)"
    ),
    "rotated": PLAIN.format(
        "os.rename('out/last.pt', 'out/old.pt'); torch.save(step, 'out/last.pt'); os.remove('out/last.ckpt')"
    ),
    "opened under other names": PLAIN.format(
        "[torch.save(step, open(name, 'wb', 0)) for name in ('out/state', 'out/new')]; "
        "assert torch.load('out/state') == torch.load('out/new') == step; "
        "hasattr(torch.jit, 'load') and torch.jit.save(torch.jit.trace(model, torch.ones(1)), 'out/last.pt')"
    ),
    "in a folder that replaces another": PLAIN.format(
        "os.mkdir('out/tmp'); torch.save(step, 'out/tmp/model.pt'); open('out/tmp/about', 'w').close(); "
        "shutil.rmtree('out/checkpoint-1'); os.rename('out/tmp', 'out/checkpoint-1'); "
        "assert torch.load('out/checkpoint-1/model.pt') == step; "
        "shutil.rmtree('out/checkpoint-1'); os.mkdir('out/checkpoint-1'); open('out/checkpoint-1/about', 'w').close(); "
        "torch.save(step, 'out/new.pt'); os.remove('out/latest'); os.symlink('new.pt', 'out/latest'); "
        "assert torch.load('out/latest') == step"
    ),
    "in a folder that a library makes": PLAIN.format(
        "import torch.distributed.checkpoint as dcp; dcp.save({'step': step}, checkpoint_id=f'out/{step}'); "
        "open(f'out/{step}/about', 'w').close(); assert 'about' in os.listdir(f'out/{step}')"
    ),
    "lightning": LIGHTNING.format(True),
    "lightning's link": LIGHTNING.format("'link'"),
    "transformers": TRANSFORMERS,
}


def with_real_checkpoints(folder):
    for name in REAL:
        script(folder, "real", name)
    (folder / "out/latest").symlink_to("last.pt")
    return dict.fromkeys([*REAL, "out/latest"], "real")


def in_out(folder):
    files = (path for path in folder.glob("out/**/*") if not path.is_dir())
    return {str(path.relative_to(folder)): path.read_text(errors="replace") for path in files}


MARKS = {
    **dict.fromkeys(("lightning", "lightning's link", "transformers"), pytest.mark.other_framework),
    "in a folder that a library makes": pytest.mark.torch2,
}


@pytest.mark.parametrize("program", [pytest.param(WAYS[way], id=way, marks=MARKS.get(way, ())) for way in WAYS])
def test_checkpoints_go_to_the_runs_own_folder(tmp_path, program):
    real = with_real_checkpoints(tmp_path)
    run = Capture(tmp_path, script(tmp_path, program), settings="skip=2 record=6").expect()
    assert (in_out(tmp_path), run.outcome.warnings) == (real, [])
    assert any(path.is_file() for path in (run.out / "output/checkpoints").rglob("*"))
    assert run.analysis.metrics["checkpoint_s"] > 0
    assert (tmp_path / "cache.pt").exists() == ("cache.pt" in program)


@pytest.mark.other_framework
@pytest.mark.parametrize(
    ("first", "save"),
    [
        (
            "from safetensors.torch import save_file",
            "save_file({'a': torch.ones(1)}, 'out/checkpoint-1/model.safetensors')",
        ),
        ("from accelerate import Accelerator", "Accelerator().save_state('out/checkpoint-1')"),
    ],
    ids=["safetensors", "accelerate"],
)
def test_a_library_may_be_imported_before_pytorch(tmp_path, first, save):
    real = with_real_checkpoints(tmp_path)
    run = Capture(tmp_path, script(tmp_path, f"    {first}{PLAIN.format(save)}"), settings="skip=1 record=2").expect()
    assert (in_out(tmp_path), run.outcome.warnings) == (real, [])


def test_the_user_may_let_them_through(tmp_path):
    with_real_checkpoints(tmp_path)
    Capture(tmp_path, script(tmp_path, WAYS["over an existing one"]), settings="divert_checkpoints=false").expect()
    assert in_out(tmp_path)["out/state"] != "real"


@pytest.mark.torch2
def test_a_compiled_function_may_write_one(tmp_path):
    real = with_real_checkpoints(tmp_path)
    save = "(os.path.exists('out/last.pt'), torch.save(x + 1, 'out/last.pt'), open('out/last.ckpt', 'wb').close())"
    program = PLAIN.format(f"torch.compile(lambda x: {save}, backend='eager')(torch.ones(1))")
    run = Capture(tmp_path, script(tmp_path, program), settings="skip=2 record=2").expect()
    assert (in_out(tmp_path), run.outcome.warnings) == (real, [])
