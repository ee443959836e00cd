"""Unedited, endless programs of each framework, under the real profilers."""

import re
import sys

import pytest

from tests.rig.captures import PROGRAMS, Capture, script
from tests.rig.notices import told

pytestmark = pytest.mark.slow

IN_PYTORCH = {"data", "forward", "backward", "optimizer"}
FRAMEWORKS = {
    "plain": ["plain.py", "--accumulate=2", "--workers=1"],
    "lightning": ["with_lightning.py"],
    "transformers": ["with_transformers.py"],
    "keras": ["with_keras.py"],
}


def marks_of(framework):
    return () if framework == "plain" else pytest.mark.other_framework


def command(framework):
    program, *arguments = FRAMEWORKS[framework]
    return [sys.executable, PROGRAMS / program, *arguments]


@pytest.mark.usefixtures("nsys")
@pytest.mark.parametrize(
    ("framework", "profiler"),
    [
        pytest.param(name, profiler, marks=marks_of(name))
        for name in FRAMEWORKS
        for profiler in ("nsys", "torch")
        if (name, profiler) != ("keras", "torch")
    ],
)
def test_the_trace_has_exactly_the_steps_asked_for_with_their_phases(tmp_path, framework, profiler):
    run = Capture(tmp_path, command(framework), profiler, "skip=3 record=7").expect()

    assert run.raw == ["rank0.nsys-rep" if profiler == "nsys" else "rank0.pt.trace.json.gz"]
    assert run.steps() == list(range(3, 10))
    assert (run.analysis.metrics["steps"], run.analysis.metrics["timing_source"]) == (7, "trace")
    calls = run.analysis.tables["phases"].set_index("phase")["calls"].to_dict()
    # The first epoch ends inside the window. Keras runs all the rest of a step as one graph.
    assert set(calls) == {"validation", "checkpoint"} | (set() if framework == "keras" else IN_PYTORCH)
    if framework != "keras":
        assert (calls["backward"], calls["optimizer"]) == (14, 7)
    assert "Traceback" not in run.log
    assert not list(tmp_path.glob("checkpoints/stop*"))


@pytest.mark.parametrize("framework", [pytest.param(name, marks=marks_of(name)) for name in FRAMEWORKS])
def test_an_epoch_is_recorded_whole_and_stopped_before_its_checkpoint(tmp_path, framework):
    run = Capture(tmp_path, command(framework), settings="epoch=true").expect()

    assert run.steps() == list(range(6))
    assert run.analysis.metrics["steps"] == 6
    assert not [*tmp_path.glob("*.pt"), *tmp_path.glob("checkpoints/*")]


@pytest.mark.other_framework
def test_an_epoch_under_accelerate_includes_the_batch_that_was_read_ahead(tmp_path):
    program = """
        import accelerate, torch
        model = torch.nn.Linear(2, 1)
        parts = model, torch.optim.SGD(model.parameters(), lr=0.1), torch.utils.data.DataLoader(torch.ones(5, 2))
        accelerator = accelerate.Accelerator(cpu=True)
        model, optimizer, loader = accelerator.prepare(*parts)
        while True:
            for inputs in loader:
                accelerator.backward(model(inputs).sum())
                optimizer.step()
    """
    assert Capture(tmp_path, script(tmp_path, program), settings="epoch=true").expect().steps() == list(range(5))


def test_a_step_is_one_round_of_all_optimizers(tmp_path):
    gan = """
        import torch
        critic, generator = torch.nn.Linear(2, 1), torch.nn.Linear(2, 2)
        def update(optimizer):
            critic(generator(torch.ones(2))).sum().backward()
            optimizer.step()
        of_critic, of_generator = (torch.optim.Adam(part.parameters()) for part in (critic, generator))
        while True:
            for _ in range(5):
                update(of_critic)
            update(of_generator)
    """
    run = Capture(tmp_path, script(tmp_path, gan), "torch", "skip=2 record=4").expect()

    assert run.phases()["optimizer"] == 4 * 6
    assert run.analysis.metrics["steps"] == 4


def test_a_model_that_runs_in_eval_mode_in_every_step_is_not_validating(tmp_path):
    agent = """
        import torch
        policy = torch.nn.Linear(2, 1)
        optimizer = torch.optim.SGD(policy.parameters(), lr=0.1)
        while True:
            with torch.no_grad():
                policy.eval()(torch.ones(2))
            policy.train()(torch.ones(2)).backward()
            optimizer.step()
    """
    run = Capture(tmp_path, script(tmp_path, agent), settings="record=3").expect()

    assert run.phases() == {"forward": 6, "backward": 3, "optimizer": 3}


@pytest.mark.torch2
def test_compiled_models_and_optimizers_keep_working_and_are_counted(tmp_path):
    program = """
        import pickle, torch
        model = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.Linear(2, 1))
        optimizer = torch.optim.Adam(model.parameters())
        loss = torch.compile(lambda inputs: model(inputs).sum(), backend="eager", fullgraph=True)
        update = torch.compile(lambda: optimizer.step(), backend="eager")
        while True:
            loss(torch.ones(2)).backward()
            update()
            assert b"profsweep" not in pickle.dumps((model, optimizer))
            print("graphs", torch._dynamo.utils.counters["stats"]["unique_graphs"])
    """
    run = Capture(tmp_path, script(tmp_path, program), settings="skip=4 record=5").expect()

    assert run.steps() == [4, 5, 6, 7, 8]
    assert len(set(re.findall("graphs .*", run.log)[3:])) == 1, "something was compiled again after the warm-up"


@pytest.mark.torch2
def test_a_step_whose_update_the_scaler_skips_still_counts(tmp_path):
    program = """
        import itertools, torch
        weight, scaler = torch.nn.Parameter(torch.ones(1)), torch.amp.GradScaler("cpu")
        optimizer = torch.optim.SGD([weight], lr=0.1)
        for step in itertools.count():
            optimizer.zero_grad()
            scaler.scale(weight.sum() * (float("inf") if step % 2 else 1)).backward()
            scaler.step(optimizer)
            scaler.update()
    """
    run = Capture(tmp_path, script(tmp_path, program), settings="skip=1 record=4").expect()

    assert run.phases() == {"backward": 4, "optimizer": 4}


@pytest.mark.other_framework
def test_a_hand_written_tensorflow_loop_is_found_inside_a_tf_function(tmp_path):
    program = """
        import keras, tensorflow as tf
        weight, optimizer, calls = tf.Variable(1.0), keras.optimizers.SGD(), tf.Variable(0)
        @tf.function
        def train(value):
            with tf.GradientTape() as tape:
                loss = weight * value
            optimizer.apply_gradients([(tape.gradient(loss, weight), weight)])
        @tf.function
        def count():
            return calls.assign_add(1)
        for value in tf.data.Dataset.from_tensors(1.0).repeat():
            print("calls", int(count()))
            train(value)
    """
    run = Capture(tmp_path, script(tmp_path, program), settings="skip=2 record=4").expect()

    assert run.phases() == {"data": 4}
    assert "calls 6\nprofsweep: ok" in run.log


def test_the_pytorch_profiler_is_refused_for_another_framework(tmp_path):
    run = Capture(tmp_path, "python loop.py", "torch", "marker=loop:work").expect("failed")

    assert "needs a PyTorch program" in run.outcome.error


@pytest.mark.other_framework
def test_without_named_profilers_a_program_of_another_framework_is_timed_and_told_its_profiler(tmp_path):
    command = [sys.executable, PROGRAMS / "with_jax.py"]
    settings = "skip=1 record=3 marker=with_jax:train_step option=if_pytorch=true"
    run = Capture(tmp_path, command, "torch", settings).expect()

    assert (run.analysis.metrics["steps"], run.raw) == (3, [])
    assert told(run.outcome.warnings) == [("only_timed", {"profiler": "xprof"})]


@pytest.mark.other_framework
def test_keras_on_jax_shows_its_wait_for_data(tmp_path):
    program = """
        import time, keras, numpy as np
        def batches():
            while True:
                time.sleep(0.05)
                yield np.ones((4, 2)), np.ones((4, 1))
        model = keras.Sequential([keras.Input((2,)), keras.layers.Dense(1)])
        model.compile("sgd", "mse")
        model.fit(batches(), steps_per_epoch=10**6, verbose=0)
    """
    run = Capture(tmp_path, script(tmp_path, program), "xprof", "skip=4 record=5", env={"KERAS_BACKEND": "jax"})
    analysis = run.expect().analysis

    assert analysis.metrics["data_wait_pct"] > 60
    assert "PyDataset" in run.findings.set_index("id")["advice"]["data_loading"]
