"""A private name of a framework's may move in any version. Then the program trains on, and a notice says what is lost.

Deleting a name would break the framework itself. So the probe is made to look for it under a name that does not exist.
"""

import ast
import re
import textwrap
from importlib import import_module
from pathlib import Path

import pytest

from profsweep import probe
from profsweep.probe.names import Field, Name
from tests.rig import poplar
from tests.rig.captures import PROGRAMS, Capture, script
from tests.rig.notices import ids

PROBE = Path(probe.__file__).parent
MOVE = """
import importlib
name = importlib.import_module("_profsweep_probe.frameworks.{}.compat").{}
if hasattr(name, "places"):
    name.places = tuple(place + "_moved" for place in name.places)
else:
    name.name += "_moved"
"""
TRAINING = """
import os, sys, torch
model = torch.nn.Linear(2, 1)
if "RANK" in os.environ:
    torch.distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
loader = torch.utils.data.DataLoader(torch.ones(999, 2), num_workers=1, shuffle=True)
{}
for batch in loader:
    model(batch).sum().backward()
    optimizer.step()
"""
PLAIN = TRAINING.format("")
COMPILED = TRAINING.format("model = torch.compile(model, backend='eager', fullgraph=True)")
SCALED = TRAINING.format("scaler = torch.amp.GradScaler('cpu')")
CAST = TRAINING.format("torch.autocast('cpu')")
ONE_EPOCH = """
import torch
model = torch.nn.Linear(4, 1)
optimizer = torch.optim.SGD(model.parameters(), 0.1)
for batch in torch.utils.data.DataLoader(torch.ones(6, 4)):
    model(batch).sum().backward()
    optimizer.step()
"""
BY_HAND = """
import sys, torch
weight = torch.ones(1, requires_grad=True)
while True:
    weight.sum().backward()
    weight.sum().backward()
    sys.profsweep_step()
"""
OF_TENSORFLOW = """
import sys, tensorflow
for value in tensorflow.data.Dataset.range(999):
    sys.profsweep_step()
"""
ON_IPU = """
import poptorch
model = poptorch.trainingModel({})
while True:
    model()
"""
LIGHTNING, TRAINER, KERAS, JAX = (
    (PROGRAMS / f"with_{name}.py").read_text() for name in ("lightning", "transformers", "keras", "jax")
)
TRIAL, TWO_RANKS, SNAPSHOT = "trial.kind=varied", "launcher=srun ranks=2", "profiler=torch option=memory_snapshot=true"

# For each name: a program and settings that need it, and the feature that is lost without it.
OF_EVERY_TORCH = {
    "MODULE_CALL": (PLAIN, "", "modules"),
    "TENSOR_VERSION": (BY_HAND, "", "updates_by_hand"),
    "TREE_MAP": (PLAIN, "apply.bf16=true", "remedy"),
    "AUTOCAST_IS_ON": (CAST, "apply.bf16=true", "remedy"),
    "ITERATOR": (PLAIN, "", "data_wait"),
    "MAP_FETCHER": (PLAIN, "", "loader_work"),
    "TASKS": (PLAIN, "", "loader_queue"),
    "DATA_QUEUE": (PLAIN, "", "loader_queue"),
    **dict.fromkeys(
        ("NEXT_INDEX", "RESET", "STREAM_FETCHER", "WORKERS_SEED", "DATASET", "SAMPLER"),
        (PLAIN, TRIAL, "sample_order"),
    ),
    **dict.fromkeys(("WORK", "BROADCAST_BUFFERS", "ENGINE"), (PLAIN, TWO_RANKS, "waits")),
    "SCHEDULER": (PLAIN, TRIAL, "losses"),
    "SAMPLERS_ITERATOR": (ONE_EPOCH, "epoch=true skip_ahead=true", "skip_ahead"),
    "GROUPS": (PLAIN, TWO_RANKS, "samples"),
    **dict.fromkeys(("PROFILER_IS_ON", "BEGIN_RANGE", "END_RANGE"), (PLAIN, "", "modules")),
    "PREPARE_TRACE": (PLAIN, "profiler=torch", "second_profiler"),
    "DISTRIBUTED_INFO": (PLAIN, "profiler=torch", "ranks_in_trace"),
}
OF_RECENT_TORCH = {
    **dict.fromkeys(("OPTIMIZE", "SKIP_CODE", "DISABLE", "IS_TRACED", "IS_COMPILING"), (COMPILED, "", "hiding")),
    "BACKWARD_PASS_ID": (PLAIN, TWO_RANKS, "waits"),
    "COUNTERS": (COMPILED, "", "compilations"),
    "GUARD_FAILURES": (COMPILED, "", "reasons_to_compile"),
    "LOSS_SCALE": (SCALED, TRIAL, "losses"),
    **dict.fromkeys(("WHEN_CUDA_STARTS", "RECORD_ALLOCATIONS", "DUMP_SNAPSHOT"), (PLAIN, SNAPSHOT, "memory_snapshot")),
}
OF_OTHERS = {
    "lightning": {
        **dict.fromkeys(("EPOCH_LOOP", "IS_LAST_BATCH", "FIT_LOOP"), (LIGHTNING, "", "epochs")),
        "EVALUATION_LOOP": (LIGHTNING, "", "validation"),
        "FETCHER": (LIGHTNING, "", "data_wait"),
        **dict.fromkeys(
            ("SHOULD_VALIDATE", "SAVE", "SAVE_STEPS", "SAVE_TIME", "SAVES_AT_EPOCHS_END"),
            (LIGHTNING, "epoch=true skip_ahead=true", "trainers_plan"),
        ),
    },
    "transformers": {
        "SAVE_CHECKPOINT": (TRAINER, "", "checkpoint_time"),
    },
    "keras": {"JAX_BATCHES": (KERAS, "", "data_wait")},
    "jax": {"BACKENDS": (JAX, "marker=train:train_step", "framework_in_use")},
    "tensorflow": {
        **dict.fromkeys(("CONTEXT", "CONTEXT_IS_READY"), (OF_TENSORFLOW, "", "framework_in_use")),
        "ITERATOR": (OF_TENSORFLOW, "", "tensorflow_data"),
    },
    "poptorch": {"IS_TRAINING": (ON_IPU, "", "validation")},
}
CASES = [
    *(pytest.param("torch", name, *case, id=name) for name, case in OF_EVERY_TORCH.items()),
    *(pytest.param("torch", name, *case, id=name, marks=pytest.mark.torch2) for name, case in OF_RECENT_TORCH.items()),
    *(
        pytest.param(framework, name, *case, id=f"{framework}.{name}", marks=pytest.mark.other_framework)
        for framework, cases in OF_OTHERS.items()
        for name, case in cases.items()
    ),
]
# tests/capture/test_dlprof.py moves this one, which only DLProf's plug-in needs.
ELSEWHERE = {("torch", "MODULE_APPLY")}


@pytest.mark.slow
@pytest.mark.parametrize(("framework", "name", "program", "settings", "feature"), CASES)
def test_without_a_private_name_the_program_trains_on_with_a_notice(
    tmp_path, framework, name, program, settings, feature
):
    command = script(tmp_path, MOVE.format(framework, name) + textwrap.dedent(program))
    env = {"KERAS_BACKEND": "jax", "PYTHONPATH": str(poplar.SDK / "python")}
    tasks = 2 if settings == TWO_RANKS else 1

    run = Capture(tmp_path, command, settings=f"skip=2 record=4 {settings}", env=env, tasks=tasks).expect()

    assert run.steps() == [2, 3, 4, 5]
    assert f"lost_{feature}" in ids(run.outcome.warnings)
    assert feature in run.record()["lost"]
    assert "Traceback" not in run.log


@pytest.mark.slow
def test_a_program_may_block_the_import_of_other_frameworks(tmp_path):
    command = script(tmp_path, "import sys; sys.modules.update(jax=None, tensorflow=None)" + PLAIN)

    assert Capture(tmp_path, command).expect().outcome.warnings == []


def is_private(place):
    return bool(re.search(r"[.:]_[A-Za-z]|\.src\.|tensorflow\.python\.", place))


def test_every_private_name_has_such_a_case():
    private = set()
    for file in PROBE.glob("frameworks/*/compat.py"):
        for key, name in vars(import_module(f"profsweep.probe.frameworks.{file.parent.name}.compat")).items():
            if isinstance(name, Field) or (isinstance(name, Name) and any(map(is_private, name.places))):
                private.add((file.parent.name, key))

    assert private == {case.values[:2] for case in CASES} | ELSEWHERE


def test_no_private_name_of_a_framework_stands_outside_its_compat_file():
    of_python = {"_fields", "_getframe", "_current_frames", "_exit", "_asdict", "_replace", "_option_string_actions"}
    found = []
    for file in PROBE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())) if file.name != "compat.py" else ():
            if isinstance(node, ast.Attribute) and ast.unparse(node.value) != "self":
                found += [(file.name, name) for name in re.findall(r"^_[A-Za-z]\w*", node.attr)]
            elif isinstance(node, ast.Constant) and re.fullmatch(r"[\w.:]+", str(node.value)):
                found += [(file.name, name) for name in re.findall(r"(?:^|[.:])(_[A-Za-z]\w*)", str(node.value))]

    assert [(file, name) for file, name in found if name not in of_python and not name.startswith("_profsweep")] == []


def test_nothing_but_hooks_py_patches_a_module_or_a_class():
    """What is left replaces a method of one model for a remedy, and the user's own function that makes a step."""
    patching = {
        file.name for file in PROBE.rglob("*.py") if re.search(r"\bsetattr\((?!job\b|options\b)", file.read_text())
    }

    assert patching == {"hooks.py", "names.py", "program.py", "named_marker.py"}
