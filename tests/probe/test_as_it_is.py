"""Programs that a user would not change for a profile."""

import pytest

from tests.rig.captures import Capture, script

pytestmark = pytest.mark.slow

SHORT = "skip=2 record=4"
BY_HAND = """
    import itertools, time, torch
    weight = torch.ones(3, requires_grad=True)
    for step in itertools.count():
        for _ in range({passes}):
            time.sleep(0.05)
            loss = (weight * torch.ones(3, requires_grad=True)).sum()
            {backward}
        {update}
"""


@pytest.mark.parametrize(
    ("passes", "backward", "update"),
    [
        (1, "loss.backward()", "with torch.no_grad(): weight -= weight.grad; weight.grad.zero_()"),
        (3, "loss.backward()", "weight.data -= weight.grad; weight.grad = None"),
        (
            1,
            "gradient, = torch.autograd.grad(loss, [weight])",
            "weight = (weight - gradient).detach().requires_grad_()",
        ),
    ],
)
def test_a_loop_that_updates_its_weights_by_hand_has_steps(tmp_path, passes, backward, update):
    program = BY_HAND.format(passes=passes, backward=backward, update=update)
    metrics = Capture(tmp_path, script(tmp_path, program), settings=SHORT, fresh=True).expect().analysis.metrics
    assert metrics["step_ms"] == pytest.approx(50 * passes + 15, abs=15)
    assert max(2 * metrics["warmup_s"], 0.3) < metrics["startup_s"], "importing PyTorch is start-up"


@pytest.mark.parametrize(
    ("program", "marker"),
    [
        (
            """
            import time, torch
            model = torch.nn.Linear(2, 2)
            def predict(batch):
                return model(batch)
            while True:
                time.sleep(0.01)
                predict(torch.ones(2))
            """,
            "train:predict",
        ),
        (
            """
            import time, torch
            class Net(torch.nn.Linear):
                pass
            def main():
                net = Net(2, 2).eval()
                for _ in range(10**9):
                    net(torch.ones(2)); time.sleep(0.01)
            main()
            """,
            "train:Net.forward",
        ),
        pytest.param(
            """
            import time, jax
            @jax.jit
            def update(weight):
                return weight * 0.9
            weight = jax.numpy.ones(2)
            while True:
                weight = update(weight); time.sleep(0.01)
            """,
            "train:update",
            marks=pytest.mark.other_framework,
        ),
    ],
    ids=["function", "local model", "jax"],
)
def test_a_run_without_steps_stops_early_with_a_marker_that_works(tmp_path, program, marker):
    error = (
        Capture(tmp_path, script(tmp_path, program), settings="auto stepless_seconds=1").expect("failed").outcome.error
    )
    assert error.endswith(f'steps: {{marker: "{marker}"}}')
    (again := tmp_path / "again").mkdir()
    assert len(Capture(again, script(again, program), settings=f"{SHORT} marker={marker}").expect().steps()) == 4


def test_a_slow_start_is_not_taken_for_a_run_without_steps(tmp_path):
    program = """
        import time, torch
        model, flip = torch.nn.Linear(2, 2), torch.nn.Flatten(0)
        def prepare(sample):
            time.sleep(0.1)
            return flip(sample)
        data = []
        for _ in range(170):
            data.append(prepare(torch.ones(2)))
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        while True:
            model(data[0]).sum().backward()
            optimizer.step()
    """
    assert (
        len(Capture(tmp_path, script(tmp_path, program), settings=f"{SHORT} stepless_seconds=1").expect().steps()) == 4
    )


@pytest.mark.parametrize(
    ("shell", "text"),
    [
        ("bash", "PYTHONPATH=lib python loop.py 'import own'"),
        (
            "bash",
            "set -eu; PY=$(command -v python); A='b c' PYTHONPATH=\"$(pwd)/lib\" \"$PY\" loop.py 'import own' | cat",
        ),
        ("bash", "go() { export PYTHONPATH=lib; exec python loop.py 'import own'; }; go"),
        ("bash", "env PYTHONPATH=lib python loop.py 'import own'"),
        ("bash", "PYTHONPATH=lib exec python loop.py 'import own'"),
        ("sh", "export PYTHONPATH=lib\npython loop.py 'import own'"),
    ],
)
def test_a_script_may_replace_pythonpath(tmp_path, shell, text):
    script(tmp_path, "", "lib/own.py")
    (tmp_path / "go.sh").write_text(text)
    assert len(Capture(tmp_path, [shell, "go.sh"], settings=f"{SHORT} marker=loop:work").expect().steps()) == 4


def test_a_script_keeps_its_exit_statuses_matches_and_own_start_up_file(tmp_path):
    (tmp_path / "start.sh").write_text("FROM_START=yes")
    (tmp_path / "go.sh").write_text(
        '[[ abc =~ b(c) ]]; false; echo "seen $? ${BASH_REMATCH[1]} $FROM_START"; echo last; echo "$_"\npython loop.py'
    )
    run = Capture(tmp_path, "bash go.sh", settings=f"{SHORT} marker=loop:work", env={"BASH_ENV": "start.sh"}).expect()
    assert run.log.startswith("seen 1 c yes\nlast\nlast\n")


@pytest.mark.parametrize("profiler", ["none", "torch"])
def test_a_module_inside_the_loader_is_data_loading(tmp_path, profiler):
    program = """
        import time, torch
        class Blur(torch.nn.Module):
            def forward(self, image):
                time.sleep(0.05)
                return image
        class Images(torch.utils.data.IterableDataset):
            blur = Blur()
            def __iter__(self):
                while True:
                    yield self.blur(torch.ones(4))
        model = torch.nn.Linear(4, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for batch in torch.utils.data.DataLoader(Images(), 2):
            model(batch).sum().backward()
            optimizer.step()
    """
    analysis = Capture(tmp_path, script(tmp_path, program), profiler, SHORT).expect().analysis
    assert analysis.metrics["data_wait_pct"] > 80
    assert analysis.tables["phases"]["host_ms"].sum() <= analysis.metrics["window_ms"]
    assert (analysis.metrics["samples_per_step"], analysis.metrics["epoch_s"]) == (2, None)


def test_validation_on_a_copy_of_the_model_is_no_training_and_a_teacher_is(tmp_path):
    program = """
        import copy, itertools, time, torch
        model = torch.nn.Linear(4, 1)
        average, teacher = copy.deepcopy(model).eval(), copy.deepcopy(model).eval()
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for step in itertools.count():
            with torch.no_grad():
                if step % 4 == 3:
                    average(torch.ones(4))
                    time.sleep(0.5)
                teacher(torch.ones(4))
            model(torch.ones(4)).backward()
            optimizer.step()
    """
    run = Capture(tmp_path, script(tmp_path, program), settings="skip=1 record=8").expect()
    assert run.phases()["validation"] == 2
    assert run.analysis.metrics["validation_s"] == pytest.approx(0.55, abs=0.05)
