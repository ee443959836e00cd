"""Several ranks on this machine. tests/engine/test_captures_on_slurm.py has them on two nodes."""

import shutil
import sys
import time

import psutil
import pytest

from profsweep.capture.control import COMPLETE, Control
from tests.rig.captures import PROGRAMS, Capture, script
from tests.rig.notices import told
from tests.rig.nsys import failing_at_first
from tests.rig.waiting import wait_for

pytestmark = pytest.mark.slow

PLAIN = [sys.executable, PROGRAMS / "plain.py"]
WINDOW = "skip=2 record=4"
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


@pytest.fixture
def mpirun():
    return [shutil.which("mpirun") or pytest.skip("needs Open MPI"), "--oversubscribe", "--bind-to", "none", "-np", "2"]


def test_mpirun_gives_a_report_for_each_rank_and_the_straggler(tmp_path, nsys, mpirun):
    command = [*mpirun, *PLAIN, "--slow-rank=1"]
    run = Capture(tmp_path, command, "nsys", f"launcher=mpi {WINDOW} ranks=2", AS_ROOT).expect()

    assert run.raw == ["rank0.nsys-rep", "rank1.nsys-rep"]
    assert [run.analysis.metrics[name] for name in ("ranks", "steps", "straggler_rank")] == [2, 4, 1]
    assert run.analysis.metrics["comm_wait_pct"] > 50


def test_a_rank_whose_nsys_fails_to_start_does_not_end_mpiruns_job(tmp_path, nsys, mpirun):
    settings = f"launcher=mpi marker=loop:work {WINDOW} ranks=2 {failing_at_first(tmp_path, nsys, 1)}"
    run = Capture(tmp_path, [*mpirun, "python", "loop.py"], "nsys", settings, AS_ROOT)

    assert run.expect().raw == ["rank0.nsys-rep", "rank1.nsys-rep"]


def test_mpi_ranks_that_are_not_python_get_a_window_in_seconds(tmp_path, nsys, mpirun):
    run = Capture(tmp_path, [*mpirun, "sleep", "600"], "nsys", "launcher=mpi duration=1 ranks=2", AS_ROOT)

    assert run.expect().raw == ["rank0.nsys-rep", "rank1.nsys-rep"]


def test_a_rank_that_is_not_traced_is_still_timed_and_can_be_the_straggler(tmp_path):
    flags = f"launcher=srun trace_ranks=[0] {WINDOW}"
    run = Capture(tmp_path, [*PLAIN, "--slow-rank=1"], "torch", f"{flags} ranks=2", tasks=2).expect()

    assert run.raw == ["rank0.pt.trace.json.gz"]
    ranks = run.analysis.tables["ranks"]
    assert ranks[["rank", "steps", "straggler"]].to_numpy().tolist() == [[0, 4, False], [1, 4, True]]


def test_ranks_end_a_window_in_seconds_without_blocking_each_other(tmp_path):
    run = Capture(tmp_path, PLAIN, "torch", "launcher=srun duration=5 ranks=2", tasks=2).expect()

    assert run.raw == ["rank0.pt.trace.json.gz", "rank1.pt.trace.json.gz"]
    assert "Traceback" not in run.log


def test_no_rank_is_killed_while_another_has_not_heard_of_the_stop(tmp_path):
    """On a shared file system a task may hear of it seconds later. Its rank would lose its peer, and raise."""
    settings = "launcher=srun record=1000000 ranks=2 divert_checkpoints=false"
    run = Capture(tmp_path, PLAIN, settings=settings, tasks=2, fresh=True)
    wait_for((tmp_path / "epoch-rank1.pt").exists, "an epoch")
    [spreader] = psutil.Process(run.process.pid).children()
    late = next(task for task in spreader.children() if task.environ()["PROFSWEEP_RANK"] == "1")

    late.suspend()
    Control(run.out).stop(COMPLETE)
    time.sleep(4)
    late.resume()

    assert "left_off" not in run.expect("partial").record(1)
    assert "Traceback" not in run.log
    assert not (tmp_path / "last.pt").exists()  # its `finally` block has not run


def test_at_the_time_limit_ranks_close_their_windows_between_steps(tmp_path):
    """A rank that was held within a step would leave the other waiting in a collective."""
    command = ["python", "loop.py", "time.sleep(0.5)"]
    settings = "launcher=srun marker=loop:work skip=1 record=1000000 ranks=2"
    run = Capture(tmp_path, command, settings=settings, elapsed=535, tasks=2).expect("partial")

    for rank in (0, 1):
        assert run.record(rank)["since_step_s"] < 0.1


def test_the_straggler_is_found_among_the_collectives_of_fsdp(tmp_path):
    program = """
        import time, torch
        from torch.distributed.fsdp import fully_shard
        torch.distributed.init_process_group("gloo")
        model = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Linear(8, 8))
        for module in (*model, model):
            fully_shard(module, mesh=torch.distributed.init_device_mesh("cpu", (2,)))
        optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
        while True:
            time.sleep(0.2 * torch.distributed.get_rank())
            model(torch.ones(2, 8)).sum().backward()
            optimizer.step()
    """
    run = Capture(tmp_path, script(tmp_path, program), settings=f"launcher=srun {WINDOW} ranks=2", tasks=2)

    assert [run.expect().analysis.metrics[name] for name in ("steps", "straggler_rank")] == [4, 1]
    assert run.analysis.tables["ranks"]["wait_ms"][0] > 4 * 100


def test_ranks_that_a_program_starts_itself_share_one_report(tmp_path, nsys):
    program = f"""
        import os, runpy, torch
        def main(rank):
            os.environ.update(RANK=str(rank), WORLD_SIZE="2")
            runpy.run_path({str(PROGRAMS / "plain.py")!r})
        if __name__ == "__main__":
            torch.multiprocessing.spawn(main, nprocs=2)
    """
    run = Capture(tmp_path, script(tmp_path, program), "nsys", f"{WINDOW} ranks=1 or_ranks=2").expect()

    assert run.raw == ["rank0.nsys-rep"]
    assert run.analysis.tables["ranks"][["rank", "steps"]].to_numpy().tolist() == [[0, 4], [1, 4]]
    assert told(run.outcome.warnings) == [("own_ranks", {"started": 2, "ranks": 1})]


def test_copies_of_a_program_that_never_join_up_fail_the_run(tmp_path):
    run = Capture(tmp_path, ["env", "-u", "RANK", *PLAIN], settings="launcher=srun ranks=2", tasks=2)

    assert "world size of 1, but the run asked for 2" in run.expect("failed").outcome.error


@pytest.mark.parametrize("launcher", ["srun", "torchrun"])
def test_one_ranks_crash_stops_the_others_and_is_the_cause(tmp_path, launcher):
    command = ["python", "loop.py", "assert step < 3 or os.environ['RANK'] == '0', 'bad shard'"]
    command = ["torchrun", *command[1:]] if launcher == "torchrun" else command
    flags = f"launcher={launcher} marker=loop:work record=1000000"
    run = Capture(tmp_path, command, settings=f"{flags} ranks=2", tasks=2 if launcher == "srun" else 1)

    assert run.expect("failed").outcome.error.endswith("Its first error was: AssertionError: bad shard")
