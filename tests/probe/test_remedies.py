"""Each remedy takes effect in an unchanged program, and names the line that would make it permanent."""

import json
import pkgutil
import re
import textwrap

import pytest

import profsweep
from profsweep.analysis import knowledge
from profsweep.analysis.findings import find
from profsweep.probe.frameworks.torch import remedies
from profsweep.results.record import Fingerprint, RunRecord
from profsweep.study.settings.schema import config_schema
from tests.rig.captures import Capture, job_in, script
from tests.rig.notices import figures_of

# A layer that prints what it finds in force.
WITNESS = """
    import json, os, sys, torch
    class Witness(torch.nn.Conv2d):
        def forward(self, images):
            out = super().forward(images)
            print("found", json.dumps({
                "bf16": out.dtype == torch.bfloat16,
                "channels_last": not self.weight.is_contiguous(),
                "threads": torch.get_num_threads(),
                "anomaly": torch.is_anomaly_enabled(),
                "workers": images.flatten()[0].item(),
                "benchmark": torch.backends.cudnn.benchmark,
                "precision": torch.get_float32_matmul_precision(),
            }))
            return out
    def image(_):
        worker = torch.utils.data.get_worker_info()
        return torch.full((2, 2, 4, 4), float(worker.num_workers if worker else 0))
"""
PLAIN = """
    import copy, pickle
    os.environ["CUDA_LAUNCH_BLOCKING"] = "1"  # @blocking
    torch.autograd.set_detect_anomaly(True)  # @anomaly
    def epoch(network, loader, optimizer):
        for images in loader:
            loss = network(images).sum()  # @forward
            loss.backward()
            optimizer.step()
    def main():
        loader = torch.utils.data.DataLoader(range(4), collate_fn=image)  # @loader
        scored = torch.utils.data.DataLoader(range(1), collate_fn=image)  # @scored
        net = torch.nn.Sequential(Witness(2, 2, 3))
        optimizer = torch.optim.AdamW(net.parameters())  # @optimizer
        for _ in range(99):  # @loop
            epoch(net, loader, optimizer)
            with torch.no_grad():
                assert next(iter(scored)).sum() == 0, "validation has been given workers"
            assert copy.deepcopy(net).forward.__self__ is not net and pickle.dumps(net)
            print("state", optimizer.defaults.get("fused"), loader._iterator is not None)
            print("blocking", os.system("test $CUDA_LAUNCH_BLOCKING") == 0)
    main()
"""
LIGHTNING = """
    import lightning
    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = Witness(2, 2, 3)
        def training_step(self, batch, batch_idx):
            return self.layer(batch).sum()
        def train_dataloader(self):
            return torch.utils.data.DataLoader(range(99), collate_fn=image)  # @loader
        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())  # @optimizer
    net = Model()
    trainer = lightning.Trainer(detect_anomaly=True, logger=False, enable_checkpointing=False)  # @trainer
    trainer.fit(net)  # @loop
"""
TRANSFORMERS = """
    import transformers
    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = Witness(2, 2, 3)
        def forward(self, images):
            return {"loss": self.layer(images).sum()}
    net = Model()
    arguments = transformers.TrainingArguments("out", use_cpu=True, optim="adamw_torch", report_to=[])  # @trainer
    collate = lambda rows: {"images": image(rows)}
    transformers.Trainer(net, arguments, train_dataset=[{}] * 999, data_collator=collate).train()  # @loop
"""
ALL = "loader_workers=2 persistent_workers=true threads=2 debug_off=true"
ALL += " fused_optimizer=true bf16=true channels_last=true"
IN_FORCE = {"bf16": True, "channels_last": True, "threads": 2, "anomaly": False, "workers": 2}


def capture(folder, program, apply="", flags="", status="ok", **options):
    """The run, what the witness last found, and each remedy's edits by the name of their line, or its obstacle."""
    text = textwrap.dedent(WITNESS) + textwrap.dedent(program)
    settings = " ".join(["skip=2 record=8", flags, *(f"apply.{word}" for word in apply.split())])
    run = Capture(folder, script(folder, text), settings=settings, **options).expect(status)
    names = [line.partition("# @")[2] for line in ["", *text.splitlines()]]
    notes = {
        name: note["obstacle"] or [f"{names[line]}: {edit}" for _, line, edit, *_ in note["edits"]]
        for name, note in run.record()["facts"]["remedies"].items()
    }
    assert not run.record()["warnings"]
    return run, json.loads((re.findall("found (.*})", run.log) or ["{}"])[-1]), notes


@pytest.mark.slow
@pytest.mark.torch2
def test_in_a_plain_loop(tmp_path):
    run, found, notes = capture(tmp_path, PLAIN, f"{ALL} tf32=true")

    assert found.items() > IN_FORCE.items() and "state True True\nblocking False" in run.log
    assert notes == {
        "loader_workers": ["loader: DataLoader(..., num_workers=VALUE)"],
        "persistent_workers": [f"{line}: DataLoader(..., persistent_workers=True)" for line in ("loader", "scored")],
        "threads": ["loop: torch.set_num_threads(VALUE)"],
        "debug_off": ["blocking: do not set CUDA_LAUNCH_BLOCKING", "anomaly: turn anomaly detection off"],
        "fused_optimizer": ["optimizer: AdamW(..., fused=True)"],
        "bf16": ['forward: with torch.autocast("cpu", dtype=torch.bfloat16):'],
        "channels_last": ["loop: net.to(memory_format=torch.channels_last)"],
        "tf32": "the model is not on a GPU",
    }
    assert figures_of(run.analysis.warnings, "remedy_did_nothing")["name"] == "tf32"


@pytest.mark.slow
def test_the_remedies_that_every_version_of_pytorch_has(tmp_path):
    run, found, _ = capture(tmp_path, PLAIN, ALL.replace("fused_optimizer=true", ""), "trial.kind=same")

    assert found.items() > IN_FORCE.items() and "blocking False" in run.log


@pytest.mark.slow
@pytest.mark.torch2
def test_a_trial_that_only_looks_changes_nothing_and_knows_what_is_in_force(tmp_path):
    program = PLAIN.replace("net.parameters()", "net.parameters(), fused=True").replace(
        "network(images)", "torch.autocast('cpu')(network)(images)"
    )
    run, found, notes = capture(tmp_path, program, flags="trial.kind=same")

    assert (found["anomaly"], found["channels_last"], found["workers"], "blocking True" in run.log) == (1, 0, 0, 1)
    assert "already" in notes["fused_optimizer"] and "already" in notes["bf16"]
    applying = {name for name, note in notes.items() if isinstance(note, list)}
    assert applying == {
        "loader_workers",
        "threads",
        "debug_off",
        "channels_last",
        "compile",
        "gc_freeze",
        "validation_workers",
    }


@pytest.mark.slow
def test_a_validations_loader_gets_its_own_workers_and_the_garbage_collector_is_frozen(tmp_path):
    program = PLAIN.replace(".sum() == 0,", ".max() == 1 and __import__('gc').get_freeze_count(),")
    _, found, notes = capture(tmp_path, program, "validation_workers=1 gc_freeze=true")

    assert found["workers"] == 0
    assert notes == {
        "validation_workers": ["scored: DataLoader(..., num_workers=VALUE)"],
        "gc_freeze": ["loop: gc.freeze()"],
    }


@pytest.mark.slow
@pytest.mark.torch2
def test_settings_that_only_look_like_a_remedy_and_weights_that_its_edit_would_fail_at(tmp_path):
    program = PLAIN.replace("network(images)", "torch.autocast('cuda', torch.float32)(network)(images)").replace(
        "        optimizer = ",
        "        net[0].other = torch.compile(torch.nn.Conv3d(2, 2, 2), disable=True)\n        optimizer = ",
    )
    _, _, notes = capture(tmp_path, program, flags="trial.kind=same")

    assert isinstance(notes["bf16"], list) and isinstance(notes["compile"], list)
    assert "three-dimensional" in notes["channels_last"]


@pytest.mark.slow
@pytest.mark.other_framework
def test_under_lightning(tmp_path):
    _, found, notes = capture(tmp_path, LIGHTNING, ALL)

    assert found.items() > IN_FORCE.items()
    assert [notes[name][0] for name in ("loader_workers", "bf16", "debug_off", "fused_optimizer")] == [
        "loader: DataLoader(..., num_workers=VALUE)",
        'trainer: Trainer(..., precision="bf16-mixed")',
        "trainer: Trainer(..., detect_anomaly=False)",
        "optimizer: AdamW(..., fused=True)",
    ]


@pytest.mark.slow
@pytest.mark.other_framework
def test_under_transformers(tmp_path):
    _, found, notes = capture(tmp_path, TRANSFORMERS, ALL)

    assert found.items() > IN_FORCE.items()
    assert [notes[name][0] for name in ("loader_workers", "bf16", "fused_optimizer")] == [
        "trainer: TrainingArguments(..., dataloader_num_workers=VALUE)",
        "trainer: TrainingArguments(..., bf16=True, use_cpu=True)",
        'trainer: TrainingArguments(..., optim="adamw_torch_fused")',
    ]


@pytest.mark.slow
@pytest.mark.torch2
def test_compile_and_ddp_on_two_ranks(tmp_path):
    program = """
        torch.distributed.init_process_group("gloo")
        compile = torch.compile
        torch.compile = lambda function, mode: compile(function, backend="aot_eager")  # Inductor takes a minute
        net = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.ReLU())
        net = torch.nn.parallel.DistributedDataParallel(net, find_unused_parameters=True)  # @ddp
        optimizer = torch.optim.SGD(net.parameters())
        while True:  # @loop
            net(torch.ones(2, 4)).sum().backward()
            optimizer.step()
            graphs = torch._dynamo.utils.counters["stats"]["unique_graphs"]
            found = json.dumps({"graphs": graphs, "searches": net.find_unused_parameters})
            sys.stdout.write("found " + found + "\\n")  # in one piece, since both ranks write
    """
    _, found, notes = capture(tmp_path, program, "compile=true ddp=50", "launcher=srun ranks=2", tasks=2)

    assert found == {"graphs": 1, "searches": False}
    assert notes["compile"] == ["loop: net.compile(mode=VALUE)"]
    assert notes["ddp"] == [
        "ddp: DistributedDataParallel(..., find_unused_parameters=False, gradient_as_bucket_view=True, "
        "bucket_cap_mb=VALUE)"
    ]


@pytest.mark.slow
@pytest.mark.torch2
def test_each_model_and_loader_has_its_edit_even_once_the_program_has_ended(tmp_path):
    program = """
        compile = torch.compile
        torch.compile = lambda function, mode: compile(function, backend="eager")
        class Pair:
            def __init__(self, first):
                self.first, self.second = first, torch.nn.Linear(4, 4)
        def main():
            for fold in range(1):
                first = torch.nn.Linear(4, 4)
                pair = Pair(first)
                optimizer = torch.optim.Adam([*first.parameters(), *pair.second.parameters()])  # @optimizer
                some = torch.utils.data.DataLoader(torch.ones(10, 4))  # @some
                others = torch.utils.data.DataLoader(torch.ones(10, 4))  # @others
                for one, other in zip(some, others):  # @loop
                    pair.second(pair.first(one + other)).sum().backward()
                    optimizer.step()
        main()
    """
    remedies = "compile=true fused_optimizer=true loader_workers=1"
    run, _, notes = capture(tmp_path, program, remedies, "record=99 trial.kind=same", "partial")

    assert sorted(notes["compile"]) == [
        "loop: first.compile(mode=VALUE)",
        "loop: pair.second.compile(mode=VALUE)",
    ]
    assert sorted(edit.split(":")[0] for edit in notes["loader_workers"] + notes["fused_optimizer"]) == [
        "optimizer",
        "others",
        "some",
    ]
    assert [any(one["moves"][-1]) for one in run.record()["facts"]["training"]["tensors"]] == [True] * 4


@pytest.mark.slow
def test_the_settings_of_a_gpu_where_the_model_claims_to_be_on_one(tmp_path):
    claim = """
    sys.modules["_profsweep_probe.frameworks.torch.program"].Program.device = torch.device("cuda")
    torch.cuda.get_device_capability = lambda device: (9, 0)"""
    _, found, notes = capture(tmp_path, claim + PLAIN, "tf32=true cudnn_benchmark=true")

    assert (found["precision"], found["benchmark"]) == ("high", True)
    assert notes["tf32"] == ['loop: torch.set_float32_matmul_precision("high")']


@pytest.mark.slow
def test_a_findings_follow_up_runs_as_printed(tmp_path):
    program = PLAIN.replace("collate_fn=image)  # @", "collate_fn=lambda _: os.system('sleep 0.05') + image(_))  # @")
    run, _, _ = capture(tmp_path, program)
    record = RunRecord("run", "point", "none", fingerprint=Fingerprint(), versions=run.record()["versions"])
    printed = find(run.alone, record).set_index("id")["sweep"]["data_loading"]
    (tmp_path / "config.yaml").write_text(f"command: python train.py\n{printed}")

    scripts = profsweep.plan(tmp_path).query("profiler == 'none'")["script"]
    assert [job_in(text).apply for text in scripts] == [{"loader_workers": n} for n in (0, 2, 4, 8)]
    assert find(run.alone, RunRecord("run", "point", "none", fingerprint=Fingerprint()))["sweep"].eq("").all()


def test_each_remedy_has_a_file_a_config_key_and_a_place_in_the_search():
    files = {found.name for found in pkgutil.iter_modules(remedies.__path__)}
    assert files == set(config_schema()["properties"]["apply"]["properties"]) == set(knowledge.load("remedies"))


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("apply: {loader_worker: 2}", "Did you mean `loader_workers`"),
        ("apply: {loader_workers: true}", "must be a number of processes"),
        ("apply: {threads: 0}", "at least 1"),
        ("apply: {compile: fast}", "cannot be `fast`"),
        ("apply: {tf32: 2}", "must be true or false"),
        ("folder: elsewhere", "which is no folder"),
    ],
)
def test_a_wrong_value_is_refused(tmp_path, config, message):
    (tmp_path / "config.yaml").write_text(f"command: python train.py\n{config}")

    with pytest.raises(profsweep.ProfsweepError, match=message):
        profsweep.plan(tmp_path)


def test_an_own_launch_template_cannot_drop_them_silently(tmp_path):
    script(tmp_path, "exec python train.py", "templates/launch.sh.j2")
    (tmp_path / "config.yaml").write_text("command: python train.py\napply: {bf16: true}")

    with pytest.raises(profsweep.ProfsweepError, match="`apply` would do nothing"):
        profsweep.plan(tmp_path)
