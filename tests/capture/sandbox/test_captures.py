"""Whole captures in the sandbox. benchmarks/long_runs has the trainers, the trackers and Apptainer."""

import json
import platform
import shutil
import sys
from pathlib import Path

import pytest

import profsweep
from profsweep.capture.sandbox import closing, layer, writes
from profsweep.capture.sandbox.fence import is_available
from tests.rig.captures import Capture, script
from tests.rig.notices import ids
from tests.rig.sandbox import Sandboxed, tree, write, writes_in

MARKED = "marker=loop:work skip=1 record=3"
OURS = ("run", "scratch", "loop.py")
SAVES = """
    import itertools, os, shutil, torch
    from safetensors.torch import load_file, save_file
    model = torch.nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step, batch in enumerate(torch.utils.data.DataLoader(torch.ones(9999, 1), num_workers=1)):
        model(batch).backward()
        optimizer.step()
        os.mkdir("out/unfinished")
        torch.save(step, "out/unfinished/model.pt")
        save_file({"step": torch.tensor(step)}, "out/unfinished/model.safetensors")
        shutil.rmtree("out/last")
        os.rename("out/unfinished", "out/last")
        assert torch.load("out/last/model.pt") == load_file("out/last/model.safetensors")["step"] == step
"""


@pytest.mark.slow
@pytest.mark.other_framework
def test_checkpoints_are_diverted_and_timed_on_a_file_system_that_is_named(tmp_path):
    write(tmp_path, {"out/last/model.pt": "real", "out/last/model.safetensors": "real"})
    command = script(tmp_path, SAVES)
    before = tree(tmp_path)

    run = Capture(tmp_path, command, settings="skip=2 record=4", fresh=True).expect()

    assert (tree(tmp_path, without=OURS), run.outcome.warnings) == (before, [])
    metrics = run.analysis.metrics
    assert metrics["checkpoint_s"] > 0
    assert metrics["diverted_files"] >= 2
    kind, _, place = metrics["checkpoint_file_system"].partition(" at ")
    assert tmp_path.is_relative_to(place)
    assert f" {place} {kind} " in Path("/proc/self/mounts").read_text()


def test_the_user_may_turn_it_off(tmp_path):
    run = Capture(tmp_path, ["python", "loop.py", "open('real', 'w')"], settings=f"{MARKED} divert_checkpoints=false")
    assert ((run.expect().out / "writes.csv").exists(), (tmp_path / "real").exists()) == (False, True)


def test_a_run_that_the_fence_has_failed_names_the_path_and_the_remedy(tmp_path):
    if not is_available():
        pytest.skip("needs Landlock")
    number = {"x86_64": 257, "aarch64": 56}[platform.machine()]
    call = f'syscall({number}, -100, b"last.pt", os.O_WRONLY | os.O_TRUNC)'
    write_raw = f"""import ctypes\nif ctypes.CDLL(None).{call} < 0:
        raise PermissionError(13, os.strerror(13), "last.pt")"""
    write(tmp_path, {"last.pt": "real"})

    run = Capture(tmp_path, ["python", "loop.py", write_raw], settings=MARKED).expect("failed")

    assert f"{tmp_path}/last.pt" in run.outcome.error
    assert "`capture.writable`" in run.outcome.error
    assert (tmp_path / "last.pt").read_text() == "real"


@pytest.mark.parametrize("damage", ["missing", "cut"])
def test_without_its_library_the_program_is_not_started(tmp_path, monkeypatch, damage):
    runtime = tmp_path / "runtime/profsweep"
    for part in ("capture", "probe"):
        shutil.copytree(Path(profsweep.__file__).with_name(part), runtime / part)
    shutil.copy(profsweep.__file__, runtime)
    for library in runtime.rglob("*.so"):
        library.unlink() if damage == "missing" else library.write_bytes(b"\x7fELF")
    monkeypatch.setattr("profsweep.capture.__file__", str(runtime / "capture/__init__.py"))

    run = Capture(tmp_path, ["touch", "started"], settings="duration=1").expect("failed")

    assert "sandbox" in run.outcome.error
    assert not (tmp_path / "started").exists()


def test_a_writable_path_whose_variable_is_not_set_is_refused(tmp_path):
    run = Capture(tmp_path, ["touch", "started"], settings="""duration=1 'writable=["$NOT_SET/"]'""").expect("failed")
    assert "$NOT_SET" in run.outcome.error


@pytest.mark.slow
def test_a_second_start_does_not_resume_from_the_first(tmp_path, nsys):
    program = """
        import os, sys, time
        for step in range(0 if os.path.exists("finished") else 16):
            time.sleep(0.005)
            sys.profsweep_step()
        open("finished", "w")
    """
    run = Capture(tmp_path, script(tmp_path, program), "nsys", "auto").expect()
    assert ("second run" in run.log, len(run.steps())) == (True, 10)


@pytest.mark.parametrize(("megabytes", "seconds", "is_told"), [(101, 1, True), (1, 30, True), (1, 5, False)])
def test_a_program_that_builds_a_cache_in_every_run_is_told_how_to_keep_it(tmp_path, megabytes, seconds, is_told):
    box = Sandboxed(tmp_path)
    box.shell(f"mkdir -p cache/v1; truncate --size={megabytes}M cache/v1/tokens; echo started >log")
    built = max(entry.status.st_mtime for entry in layer.entries(box.out))

    told = closing.cache_notices(writes.diverted(box.out), built - seconds, built + 1)

    assert [one["figures"]["place"] for one in told] == [str(box.study / "cache")] * is_told
    assert closing.cache_notices(writes.diverted(box.out), built - seconds, built - 1) == []


def test_the_cache_notice_reaches_the_run(tmp_path):
    command = ["bash", "-c", "truncate --size=200M tokens.bin; python loop.py"]
    run = Capture(tmp_path, command, settings=MARKED).expect()
    assert ids(run.outcome.warnings) == ["cache_rebuilt"]
    assert writes_in(run.out, tmp_path) == {"tokens.bin": ("created", "diverted")}


TRACKERS = {
    "wandb/__init__.py": "def init(entity=None, project=None, dir=None, mode=None): return dir, mode",
    "mlflow/__init__.py": """
        from . import tracking
        def get_tracking_uri(): return "databricks"
        def set_tracking_uri(uri): return uri
    """,
    "mlflow/tracking.py": """
        class MlflowClient:
            def __init__(self, tracking_uri=None): self.uri = tracking_uri
    """,
}
TRACKS = """if step == 0:
    import json, mlflow, wandb
    uris = [mlflow.set_tracking_uri("https://team"), mlflow.tracking.MlflowClient().uri]
    uris.append(mlflow.set_tracking_uri("runs"))
    print(json.dumps([os.environ["WANDB_MODE"], *wandb.init(dir=".", mode="online"), *uris]))"""


@pytest.mark.parametrize("offline", [True, False])
def test_trackers_stay_offline_whatever_the_shell_or_the_program_says(tmp_path, offline):
    write(tmp_path, TRACKERS)
    settings = f"{MARKED} offline={json.dumps(offline)}"
    run = Capture(tmp_path, [sys.executable, "loop.py", TRACKS], settings=settings, env={"WANDB_MODE": "online"})

    said, output = json.loads(run.expect().log.partition("\n")[0]), str(run.out / "output")

    if offline:
        assert said == ["offline", output, "offline", f"{output}/mlruns", f"{output}/mlruns", "runs"]
    else:
        assert said == ["online", ".", "online", "https://team", None, "runs"]
