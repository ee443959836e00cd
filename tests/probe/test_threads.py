"""What a program's other threads do is no part of its steps."""

from statistics import median

import pytest

from tests.rig.captures import Capture, script

pytestmark = pytest.mark.slow


def test_a_checkpoint_that_another_thread_saves_during_validation_does_not_prolong_it(tmp_path):
    program = """
        import itertools, threading, time, torch
        model = torch.nn.Linear(2, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        for step in itertools.count():
            if step == 3:
                with torch.no_grad():
                    model.eval()(torch.ones(2))
                saver = threading.Thread(target=torch.save, args=(model.state_dict(), "best.pt"))
                saver.start(), saver.join(), model.train()
            time.sleep(0.02)
            model(torch.ones(2)).backward()
            optimizer.step()
    """
    run = Capture(tmp_path, script(tmp_path, program), settings="skip=2 record=6").expect()

    assert run.phases() == {"validation": 1, "forward": 6, "backward": 6, "optimizer": 6}
    assert run.analysis.tables["steps"]["step_ms"].min() >= 20


def test_collectives_of_another_thread_are_no_waits_of_the_step(tmp_path):
    program = """
        import threading, time, torch
        from torch import distributed
        distributed.init_process_group("gloo")
        aside = distributed.new_group()
        def gather_logs():
            while True:
                time.sleep(0.05 * distributed.get_rank())
                distributed.all_reduce(torch.ones(1), group=aside)
        threading.Thread(target=gather_logs, daemon=True).start()
        model = torch.nn.Linear(2, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        while True:
            time.sleep(0.05)
            model(torch.ones(2)).backward()
            optimizer.step()
    """
    run = Capture(tmp_path, script(tmp_path, program), settings="launcher=srun ranks=2", tasks=2).expect()

    # Each backward pass ends with a wait of no length, in which DDP would have waited for its gradients.
    assert [len(run.record(rank)["waits"]) for rank in (0, 1)] == [10, 10]
    assert all(median(end - start for start, end in run.record(rank)["waits"]) < 5e6 for rank in (0, 1))


def test_a_thread_that_is_building_a_tuple_survives_the_search_for_models_and_variables(tmp_path):
    """PyTorch's thread for pinned memory does so for a batch that is a named tuple."""
    program = """
        import os, threading, time, torch
        def pin():
            while True:
                tuple(time.sleep(0.001) for _ in range(3))
        threading.excepthook = lambda failure: (print(failure, flush=True), os._exit(9))
        threading.Thread(target=pin, daemon=True).start()
        model = torch.nn.Linear(2, 1)
        optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
        while True:
            model(torch.ones(2)).backward()
            optimizer.step()
    """
    run = Capture(tmp_path, script(tmp_path, program), settings="skip=2 record=6").expect()

    assert (run.outcome.warnings, run.steps()) == ([], [2, 3, 4, 5, 6, 7])
