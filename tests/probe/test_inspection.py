"""The steps after the window."""

import pickle
import re
import shutil

import pytest

from profsweep.analysis.options import Options
from profsweep.analysis.rank.model import Rank
from profsweep.analysis.supplements import inspection
from profsweep.trace.readers.probe import read_records
from tests.rig.captures import Capture, script
from tests.rig.made_traces import traces_of
from tests.rig.notices import figures_of, ids

pytestmark = pytest.mark.slow

MODEL = """
    import os, sys, time, torch
    from torch import nn

    class Slow(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: (time.sleep(0.02), x.clone())[1])
        backward = staticmethod(lambda ctx, grad: (time.sleep(0.06), grad)[1])

    class Processor(nn.Module):
        def forward(self, x):
            return Slow.apply(x)

    class Model(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = nn.Sequential(nn.Conv1d(8, 64, 3, stride=2), nn.ReLU())
            self.blocks = nn.ModuleList([Processor()])
            self.decoder = nn.Linear(127, 256, bias=False)
            self.spare = nn.Identity()

        def forward(self, x):
            x = self.encoder(x)
            x = self.blocks[0](x)
            return self.decoder(x)

    model = Model()
    optimizer = torch.optim.SGD(model.parameters(), 1e-9)
    if "RANK" in os.environ:
        torch.distributed.init_process_group("gloo")
        model = nn.parallel.DistributedDataParallel(model)
    for step in range(1000):
        exec(sys.argv[1])
        model(torch.ones(16, 8, 256)).sum().backward()
        optimizer.step()
"""
CONVOLUTION, PRODUCT = 2 * 16 * 127 * 64 * 8 * 3, 2 * 16 * 64 * 127 * 256


def true_gflop(run):
    """The convolution and its weight's gradient; the product and both of its gradients.

    A trace of PyTorch 1 does not say that the input needs no gradient, so there that is counted too.
    """
    convolutions = 3 if run.outcome.versions["torch"].startswith("1.") else 2
    return (convolutions * CONVOLUTION + 3 * PRODUCT) / 1e9


def about_that(run):
    return pytest.approx(true_gflop(run), abs=2e-6)


def capture(folder, each_step="", profiler="none", settings="", **options):
    command = [*script(folder, MODEL), each_step]
    return Capture(folder, command, profiler, f"skip=2 record=3 {settings}", **options)


@pytest.mark.parametrize("profiler", ["none", "torch", "nsys"])
def test_modules_and_flops_are_known_under_each_profiler(tmp_path, nsys, profiler):
    run = capture(tmp_path, profiler=profiler, settings="option=record_shapes=true" * (profiler == "torch")).expect()

    modules, metrics = run.analysis.tables["modules"].set_index("module"), run.analysis.metrics
    assert list(modules.index) == [
        "(model)",
        "encoder",
        "encoder.0",
        "encoder.1",
        "blocks",
        "blocks.0",
        "decoder",
        "spare",
    ]
    assert modules.loc["encoder", ["class", "parameters", "depth"]].tolist() == ["Sequential", 8 * 64 * 3 + 64, 1]
    slow = modules.loc["blocks"]
    assert 10 < slow["forward_ms"] < 40 < slow["backward_ms"] < modules.loc["(model)", "backward_ms"]
    assert modules.loc["(model)", ["forward_ms", "backward_ms"]].sum() <= metrics["step_ms_mean"]
    assert modules.loc["spare", ["forward_ms", "backward_ms"]].isna().all()
    assert (metrics["steps"], metrics["gflop_per_step"], metrics["mfu_pct"]) == (3, about_that(run), None)
    assert metrics["tflops"] == pytest.approx(true_gflop(run) / metrics["step_ms_mean"], abs=2e-6)
    assert not run.outcome.warnings


def test_every_rank_goes_on_and_the_figures_are_those_of_one(tmp_path):
    run = capture(tmp_path, settings="launcher=srun ranks=2", tasks=2).expect()

    assert [run.record(rank)["steps_seen"] for rank in (0, 1)] == [8, 8]
    assert run.analysis.metrics["gflop_per_step"] == about_that(run)
    assert "module.decoder" in list(run.analysis.tables["modules"]["module"])


@pytest.mark.parametrize(
    ("fault", "elapsed", "said"),
    [
        ("1 / 0", 0, "after 6 steps"),
        ("os.kill(os.getpid(), 11)", 0, "was killed by SIGSEGV"),
        ("time.sleep(1000)", 530, "was stopped"),
    ],
)
def test_a_fault_after_the_window_is_only_a_warning(tmp_path, fault, elapsed, said):
    run = capture(tmp_path, f"if step == 6: {fault}", elapsed=elapsed).expect()

    assert ids(run.outcome.warnings) == ["ended_after_window"]
    assert said in figures_of(run.outcome.warnings, "ended_after_window")["how"]
    assert run.analysis.metrics["steps"] == 3


def test_a_program_that_ends_meanwhile_gives_the_steps_that_it_made(tmp_path):
    run = capture(tmp_path, "if step == 6: sys.exit()").expect()

    assert (run.outcome.warnings, run.analysis.metrics["gflop_per_step"]) == ([], about_that(run))


def test_a_pytorch_that_was_built_without_its_profiler_is_timed_with_a_notice(tmp_path):
    run = capture(tmp_path, "torch.autograd.kineto_available = lambda: False").expect()

    assert (ids(run.outcome.warnings), run.steps()) == (["lost_modules"], [2, 3, 4])


def test_they_can_be_left_out(tmp_path):
    run = capture(tmp_path, settings="inspect=false").expect()

    assert (run.record()["steps_seen"], len(run.analysis.tables["modules"])) == (5, 0)


def test_on_a_gpu_each_operator_is_tied_to_its_line_and_a_long_loop_to_its_caller(tmp_path):
    as_on_gpu = "if step == 0: torch.cuda.is_initialized = lambda: sys._getframe(1).f_code.co_name == '_start'"
    script(tmp_path, "def count():\n    for _ in range(10**7):\n        pass\n", "counting.py")
    run = capture(tmp_path, f"{as_on_gpu}\nimport counting; counting.count()").expect()

    (trace,), about = traces_of(run.out / "probe/inspection.json.gz"), read_records(run.out)[0].inspected
    inspection._read_marks(trace, about)
    rank = Rank(trace, Options(), True)
    operators = rank.operators.ranges
    stacks = dict(zip(rank.names[operators.name], rank.locations.stacks.at(operators.start_ns), strict=True))
    assert [about.source[frame] for frame in stacks["aten::linear"].split("\n")] == [
        "return self.decoder(x)",
        "model(torch.ones(16, 8, 256)).sum().backward()",
    ]
    assert about.source[stacks["aten::conv1d"].split("\n")[0]] == "x = self.encoder(x)"
    assert len(trace.stacks) < 105_000


@pytest.mark.torch2
def test_a_snapshot_that_was_asked_for_without_a_gpu_is_a_warning(tmp_path):
    run = capture(tmp_path, profiler="torch", settings="option=memory_snapshot=true").expect()

    assert ids(run.outcome.warnings) == ["snapshot_without_gpu"]


@pytest.mark.torch2
def test_a_gpus_snapshot_is_kept_and_read(tmp_path, shared):
    snapshot = shared / "traces/memory/windows-transformer.pickle"
    as_on_gpu = (
        "import shutil; torch.cuda.is_initialized = lambda: sys._getframe(1).f_code.co_name == 'save'; "
        f"torch.cuda.memory._dump_snapshot = lambda path: shutil.copyfile('{snapshot}', path)"
    )

    run = capture(tmp_path, as_on_gpu, "torch", "option=memory_snapshot=true").expect()

    assert (run.raw, run.outcome.warnings) == (["rank0.memory.pickle", "rank0.pt.trace.json.gz"], [])
    assert round(run.analysis.tables["allocations"]["mb"].sum() * 2**20) == 13923997700


def test_a_snapshot_that_pytorch_is_too_old_for_is_a_notice_and_the_run_keeps_its_trace(tmp_path):
    claim = """
    import sys
    sys.modules["_profsweep_probe.imports"].after_import("torch.version", lambda m: setattr(m, "__version__", "1.13.1"))
    """
    command = [*script(tmp_path, claim + MODEL), ""]

    run = Capture(tmp_path, command, "torch", "skip=2 record=3 option=memory_snapshot=true", fresh=True).expect()

    assert (ids(run.outcome.warnings), run.raw) == (["snapshot_needs_newer_torch"], ["rank0.pt.trace.json.gz"])


def test_running_out_of_memory_says_how_much_was_asked_for_and_where(tmp_path):
    command = script(tmp_path, "import torch\ndef grow():\n    torch.nn.Linear(2**24, 2**24)\ngrow()\n")

    error = Capture(tmp_path, command).expect("out_of_memory").outcome.error

    assert f"out of memory. It asked for {2**50} bytes at {tmp_path}/train.py:3 in grow. Raise" in error


def test_what_the_profiler_says_after_the_window_does_not_fail_the_run(tmp_path):
    run = capture(tmp_path, "if step == 6: print('CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED')").expect()

    assert not run.outcome.warnings


@pytest.mark.torch2
def test_a_compiled_model_is_not_compiled_again_and_its_flops_are_counted(tmp_path):
    compiled = "if step == 0: model.decoder = torch.compile(model.decoder, backend='aot_eager', fullgraph=True)"
    run = capture(tmp_path, f"{compiled}\nprint('compiled', dict(torch._dynamo.utils.counters['stats']), flush=True)")

    assert len(set(re.findall("compiled {'.*", run.expect().log))) == 1
    assert (run.outcome.warnings, run.analysis.metrics["gflop_per_step"]) == ([], about_that(run))


@pytest.mark.torch2
def test_nanogpt_shows_its_blocks_and_its_own_flops_less_the_causal_half_of_attention(tmp_path, shared):
    folder = shutil.copytree(shared / "programs/nanoGPT", tmp_path / "nanoGPT")
    (data := folder / "data/zeros").mkdir(parents=True)
    (data / "meta.pkl").write_bytes(pickle.dumps({"vocab_size": 65}))
    for part in ("train", "val"):
        (data / f"{part}.bin").write_bytes(bytes(2000))
    model = "--block_size=64 --n_layer=4 --n_head=4 --n_embd=128 --batch_size=6 --gradient_accumulation_steps=2"
    command = f"python train.py --device=cpu --compile=False --dataset=zeros --eval_iters=1 {model}"

    analysis = Capture(folder, command, settings="record=3").expect().analysis

    modules = analysis.tables["modules"].set_index("module")
    assert list(modules.query("`class` == 'Block' and backward_ms > 0").index) == [
        f"transformer.h.{n}" for n in range(4)
    ]
    weights = modules["parameters"]["(model)"] - modules["parameters"]["transformer.wpe"]
    attention, tokens = 12 * 4 * 128 * 64, 6 * 2 * 64
    assert analysis.metrics["gflop_per_step"] == pytest.approx((6 * weights + attention) * tokens / 1e9, rel=0.05)
    assert analysis.metrics["gflop_per_step"] == pytest.approx(
        (6 * weights + attention * 3.5 / 6) * tokens / 1e9, rel=0.002
    )
