"""`steps: auto` on real programs. Their times are sleeps, so a busy machine makes them longer and never shorter."""

import pytest

from profsweep.analysis.findings import find
from profsweep.postprocess.run_tables import analyse_into
from profsweep.results.record import Fingerprint, RunRecord
from tests.rig.captures import PROGRAMS, Capture, script
from tests.rig.notices import figures_of, told

pytestmark = pytest.mark.slow

QUEUED = """
    import time, torch
    prepare = torch.profiler.profile.prepare_trace
    torch.profiler.profile.prepare_trace = lambda self: (time.sleep(2), prepare(self))  # as on a GPU
    class Slow(torch.utils.data.Dataset):
        def __len__(self):
            return 6000
        def __getitem__(self, index):
            time.sleep(0.2)
            return torch.ones(4)
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for step, batch in enumerate(torch.utils.data.DataLoader(Slow(), 3, num_workers=6, prefetch_factor=3)):
        time.sleep(3 if step == 0 else 0.01)
        model(batch).sum().backward()
        if step % 2:
            optimizer.step()
"""
RESTARTING = """
    import sys, time, torch
    workers = dict(num_workers=1, worker_init_fn=lambda _: time.sleep(0.6), persistent_workers=sys.argv[1:] != [])
    loader = torch.utils.data.DataLoader(torch.ones(30, 4), 2, **workers)
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    while True:
        for batch in loader:
            time.sleep(0.04)
            model(batch).sum().backward()
            optimizer.step()
"""
ONE_SIDED = """
    import itertools, time, torch
    torch.distributed.init_process_group("gloo")
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(8, 8))
    optimizer = torch.optim.SGD(model.parameters(), 0.1)
    for step in itertools.count():
        if step % 7 == 0 and torch.distributed.get_rank() == 1:
            model.eval()
            with torch.no_grad():
                (model.module if step % 2 else model)(torch.ones(2, 8))
                time.sleep(0.7)
            model.train()
        time.sleep(0.03)
        model(torch.ones(2, 8)).sum().backward()
        optimizer.step()
"""


def advice(run):
    return " ".join(run.findings["advice"])


@pytest.mark.parametrize("profiler", ["none", "torch", "nsys"])
def test_batches_queued_during_warm_up_or_a_tracers_start_do_not_flatter_the_window(tmp_path, profiler, request):
    profiler == "nsys" and request.getfixturevalue("nsys")
    metrics = Capture(tmp_path, script(tmp_path, QUEUED), profiler, "auto").expect().analysis.metrics
    assert 170 < metrics["step_ms_mean"] < 230  # a full queue would give 20
    assert (metrics["steady"], metrics["samples_per_step"], metrics["steps"] % 3) == (True, 6, 0)
    assert metrics["epoch_s"] == pytest.approx(metrics["step_ms_mean"], rel=0.02)
    assert metrics["startup_s"] > 0


def test_the_second_run_of_a_short_program_is_not_flattered_by_the_tracers_start(tmp_path):
    program = QUEUED.replace("time.sleep(3 if step == 0 else 0.01)", "time.sleep(0.01) if step < 62 else exit()")
    program = program.replace("time.sleep(0.2)", "time.sleep(0.1)")
    run = Capture(tmp_path, script(tmp_path, program), "torch", "auto").expect()
    assert "in a second run" in run.log
    assert 75 < run.analysis.metrics["step_ms_mean"] < 140  # a full queue would give 20


def test_a_window_of_the_users_is_obeyed_and_doubted(tmp_path):
    run = Capture(tmp_path, script(tmp_path, QUEUED), settings="skip=2 record=5").expect()
    assert (run.steps(), run.analysis.metrics["steady"]) == ([2, 3, 4, 5, 6], False)
    assert figures_of(run.analysis.warnings, "window_too_early")["doubt"] == "queued_batches"


def test_workers_that_start_in_every_epoch_are_part_of_the_mean(tmp_path):
    run = Capture(tmp_path, script(tmp_path, RESTARTING), settings="auto").expect()
    assert run.analysis.metrics["step_ms_mean"] > 80
    assert run.analysis.metrics["steps"] % 15 == 0
    assert run.findings["advice"][0].endswith("set persistent_workers.")


def test_a_window_between_two_starts_of_the_workers_says_what_it_misses(tmp_path):
    run = Capture(tmp_path, script(tmp_path, RESTARTING), settings="skip=2 record=10").expect()
    assert figures_of(run.analysis.warnings, "window_lacks_workers_start")["start_ms"] > 600
    assert run.analysis.metrics["epoch_s"] > 1.2
    for job, hours in (("7", pytest.approx(run.analysis.metrics["epoch_s"] * 4 / 3600, abs=1e-6)), ("", None)):
        record = RunRecord("run", "point", "none", resources={"gpus": 2, "nodes": 2}, slurm_job=job)
        assert analyse_into(run.out, record, {}).metrics["epoch_gpu_hours"] == hours


def test_an_epoch_includes_the_workers_start_and_advice_heeds_what_is_set(tmp_path):
    run = Capture(tmp_path, [*script(tmp_path, RESTARTING), "persistent"], settings="epoch=true").expect()
    assert run.analysis.metrics["window_ms"] > 1200
    assert run.analysis.metrics["epoch_s"] < run.analysis.metrics["window_ms"] / 1000 - 0.55
    assert figures_of(run.analysis.warnings, "window_has_workers_start")["start_ms"] > 600
    assert "num_workers" in advice(run) and "persistent_workers" not in advice(run)


@pytest.mark.parametrize("profiler", ["none", "torch"])
def test_ranks_agree_on_the_window_and_one_ranks_validation_is_nobodys_training(tmp_path, profiler):
    run = Capture(tmp_path, script(tmp_path, ONE_SIDED), profiler, "auto launcher=srun ranks=2", tasks=2).expect()
    metrics = run.analysis.metrics
    assert profiler == "none" or run.steps(0) == run.steps(1)
    assert 30 < metrics["step_ms_mean"] < 80
    assert (metrics["validation_s"], metrics["samples_per_step"]) == (pytest.approx(0.75, abs=0.06), 4)
    # Validation would be 70% of the time. A busy machine delays one rank by a few percent.
    assert not (run.findings.query("id == 'rank_imbalance'")["saving_pct"] > 30).any()


@pytest.mark.parametrize("profiler", ["none", "nsys"])
def test_a_program_that_ends_by_itself_at_once_still_gives_its_last_steps(tmp_path, profiler, request):
    profiler == "nsys" and request.getfixturevalue("nsys")
    # It ends before either window would, and a step that wakes late does not unsettle it.
    command = ["python", "loop.py", f"time.sleep({0.15 if profiler == 'none' else 0.01}); step < 30 or sys.exit()"]
    run = Capture(tmp_path, command, profiler, "auto marker=loop:work").expect()
    assert run.steps()[-1] == 29
    assert run.analysis.metrics["steps"] >= 10


def test_a_program_that_ends_unsettled_is_partial(tmp_path):
    command = ["python", "loop.py", "time.sleep(step / 500); step < 40 or sys.exit()"]
    run = Capture(tmp_path, command, settings="auto marker=loop:work").expect("partial")
    assert (run.analysis.metrics["steady"], told(run.outcome.warnings)) == (
        False,
        [("ended_unsettled", {"steps": 40})],
    )


def test_the_window_closes_in_time_for_a_short_limit(tmp_path):
    command = ["python", "loop.py", "time.sleep(step / 500)"]
    run = Capture(tmp_path, command, settings="auto marker=loop:work minutes=0.35").expect()
    assert run.analysis.metrics["steady"] is False


def test_a_program_may_start_its_own_ranks(tmp_path):
    program = f"""
        import os, runpy, torch
        def rank(number):
            os.environ.update(RANK=str(number), WORLD_SIZE="2")
            runpy.run_path({str(PROGRAMS / "plain.py")!r})
        if __name__ == "__main__":
            torch.multiprocessing.spawn(rank, nprocs=2)
    """
    metrics = Capture(tmp_path, script(tmp_path, program), "torch", "auto").expect().analysis.metrics
    assert (metrics["ranks"], metrics["samples_per_step"]) == (2, 16)


@pytest.mark.parametrize(("option", "advised"), [("--num_workers", "--num_workers {{ workers }}"), ("--seed", "")])
def test_advice_sweeps_only_a_flag_that_the_program_takes(tmp_path, option, advised):
    program = f"""
        import argparse, time, torch
        parser = argparse.ArgumentParser()
        parser.add_argument("{option}", type=int)
        parser.parse_args()
        model = torch.nn.Linear(4, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for batch in torch.utils.data.DataLoader(range(999), collate_fn=lambda _: time.sleep(0.02) or torch.ones(4)):
            model(batch).sum().backward()
            optimizer.step()
    """
    run = Capture(tmp_path, script(tmp_path, program), settings="skip=1 record=4").expect()
    run.analysis.setup["workers"] = -1  # as where the loader is not PyTorch's, whose workers need no flag
    found = find(run.alone, RunRecord("run", "point", "none", fingerprint=Fingerprint())).set_index("id")
    assert found["sweep"]["data_loading"].partition("\n")[0].removeprefix("# in command: ") == advised
