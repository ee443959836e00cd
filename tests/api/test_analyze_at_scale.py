"""Many ranks, a second call, and an interruption."""

import os
import pty
import signal
import subprocess

import psutil
import pytest

import profsweep
from profsweep import workers
from profsweep.analysis import run
from profsweep.trace import sources
from profsweep.trace.readers import pytorch
from tests.rig.made_traces import TorchTrace
from tests.rig.waiting import is_alive, wait_for

DLRM = "traces/kineto/dlrm-8rank"


def written(out):
    return {str(path.relative_to(out)): path.read_bytes() for path in sorted(out.rglob("*.csv"))}


def test_ranks_and_runs_on_several_cores_give_the_files_of_one(shared, tmp_path, monkeypatch):
    (tmp_path / "bad.json").write_text("{")
    paths = [shared / DLRM, tmp_path / "bad.json", *sorted((shared / DLRM).iterdir())[:2]]
    monkeypatch.setattr(workers, "usable_cores", lambda: 1)
    profsweep.analyze(paths, tmp_path / "one")

    monkeypatch.setattr(workers, "usable_cores", lambda: 2)
    monkeypatch.setattr(run, "_RANKS_IN_A_FRAME", 3)
    monkeypatch.setattr(sources, "_WORTH_WORKERS_BYTES", 0)
    monkeypatch.setattr(pytorch, "read", lambda *given: pytest.fail("only the workers read"))
    profsweep.analyze(paths, tmp_path / "two")

    assert written(tmp_path / "two") == written(tmp_path / "one")


def test_only_what_has_changed_is_read_again(tmp_path, monkeypatch):
    paths = [TorchTrace().steps(0, 100, 200, 300).kernel(110, 190).save(tmp_path / f"{name}.json") for name in "ab"]
    read, real = [], pytorch.read
    monkeypatch.setattr(pytorch, "read", lambda path, tools: read.append(path.stem) or real(path, tools))

    def analyze(**options):
        read.clear()
        return list(profsweep.analyze(paths, tmp_path / "out", **options).summary["window_ms"]), sorted(read)

    first, _ = analyze()
    assert analyze() == (first, [])
    assert analyze(window="gpu") == ([0.08, 0.08], [])

    then = paths[1].stat()
    paths[1].write_text(paths[1].read_text().replace('"dur": 80', '"dur": 70'))
    os.utime(paths[1], ns=(then.st_atime_ns, then.st_mtime_ns))
    assert analyze(window="gpu") == ([0.08, 0.07], ["b"])

    (tmp_path / "out/runs/a/kernels.csv").write_text("edited")
    assert analyze(window="gpu")[0] == [0.08, 0.07]
    assert "sgemm" in (tmp_path / "out/runs/a/kernels.csv").read_text()
    assert not any(path.is_symlink() for path in (tmp_path / "out").rglob("*"))


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_analysis_shows_its_progress_and_leaves_nothing(shared, tmp_path, ending):
    (folder := tmp_path / "ranks").mkdir()
    for rank in range(200):
        (folder / f"rank{rank}.json.gz").symlink_to(shared / DLRM / "worker0.pt.trace.json.gz")
    screen, terminal = pty.openpty()
    command = ["profsweep", "analyze", folder, "-o", tmp_path / "new/out"]
    process, shown = subprocess.Popen(command, stderr=terminal, env=os.environ | {"TERM": "xterm"}), b""
    while b"/200" not in shown or not any(tmp_path.glob("new/out/.*/runs/*/.traces/*.h5")):
        shown += os.read(screen, 1 << 16)
    children = psutil.Process(process.pid).children(recursive=True)
    with pytest.raises(profsweep.ProfsweepError, match="Another analysis"):
        profsweep.analyze(folder, tmp_path / "new/out")

    process.send_signal(ending)

    assert process.wait() != 0
    wait_for(lambda: not any(is_alive(child.pid) for child in children), "the end of the workers")
    if ending == signal.SIGKILL:
        profsweep.analyze(folder / "rank0.json.gz", tmp_path / "new/out")
        assert not list(tmp_path.glob("new/out/.*"))
    else:
        assert [path.name for path in tmp_path.iterdir()] == ["ranks"]


@pytest.mark.parametrize(("job", "cores"), [({}, 4), ({"SLURM_JOB_ID": "7"}, 64)])
def test_a_job_uses_all_its_cores_and_a_login_node_few(monkeypatch, job, cores):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    monkeypatch.setattr(os, "environ", job)
    assert workers.usable_cores() == cores
