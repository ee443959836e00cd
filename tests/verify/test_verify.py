"""`verify` on real programs that sleep, so that a busy machine does not change their answers."""

import json
import os
import signal
import subprocess
import textwrap
from contextlib import suppress

import psutil
import pytest

import profsweep
from tests.rig.git import commit, git
from tests.rig.notices import figures_of
from tests.rig.sandbox import tree
from tests.rig.studies import Study
from tests.rig.waiting import is_alive, wait_for

pytestmark = pytest.mark.slow

CONFIG = "command: python train.py\nsteps: {skip: 2, record: 8}\nresources: {gpus: 0, cpus: 2, mem_gb: 4}\n"
SLEEPING = """
    import time, profsweep, pace
    open("checkpoint", "w").write(open("data").read())
    while True:
        time.sleep(pace.SECONDS)
        profsweep.step()
"""
TRAINING = """
    import time, torch
    torch.manual_seed(0)
    class Data(torch.utils.data.Dataset):
        def __len__(self):
            return 800
        def __getitem__(self, index):
            time.sleep(0.01)
            return torch.full((4,), index / 800)
    loader, scored = (torch.utils.data.DataLoader(data, 4, True) for data in (Data(), torch.ones(8, 4)))
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), 0.01)
    for epoch in range(50):
        model.train()
        for batch in loader:
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
        model.eval()
        with torch.no_grad():
            [(model(batch), time.sleep(0.25)) for batch in scored]
"""


def study_with(folder, program, config=CONFIG, env=None):
    study = Study(folder / "study", config, env)
    (study.folder / "train.py").write_text(textwrap.dedent(program))
    (study.folder / "pace.py").write_text("SECONDS = 0.06\n")
    commit(study.folder)
    (study.folder / "data").write_text("untracked")
    return study


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def users_files(study):
    return {path: one for path, one in tree(study.folder).items() if "results" not in str(path)}


def test_a_faster_edit_passes_and_neither_the_tree_nor_git_is_touched(tmp_path):
    study = study_with(tmp_path, SLEEPING)
    git(study.folder, "mv", "pace.py", "speed.py")
    edit(study.folder / "speed.py", "0.06", "0.03")
    edit(study.folder / "train.py", "pace", "speed")
    before = users_files(study)

    words = ["profsweep", "verify", "--format", "json"]
    said = json.loads(subprocess.run(words, cwd=study.folder, env=study.env, capture_output=True, check=True).stdout)

    assert list(said) == ["verdict", "speedup", "speedup_low", "speedup_high", "same_training", "reason"]
    assert (said["verdict"], said["same_training"]) == ("faster", None), "with no PyTorch it is unchecked"
    assert said["speedup_low"] < said["speedup"] == pytest.approx(2, rel=0.15)
    assert users_files(study) == before


def test_a_slower_edit_and_a_crash_each_end_with_status_1(tmp_path):
    study = study_with(tmp_path, SLEEPING.replace("pace.SECONDS", "pace.SECONDS / 3"))
    edit(study.folder / "pace.py", "0.06", "0.12")
    git(study.folder, "commit", "-am", "slower")
    assert "Slower: 0." in study.profsweep("verify", "--against", "HEAD~1", expect=1)

    edit(study.folder / "train.py", "profsweep.step()", "profsweep.step(); assert time.monotonic() < until")
    edit(study.folder / "train.py", "while True", "until = time.monotonic() + 2\nwhile True")
    verified = study.in_process(profsweep.verify, quiet=True)
    assert (verified.verdict, verified.speedup, verified.passed) == ("failed", None, False)
    assert verified.reason.startswith("The working tree has failed.") and "AssertionError" in verified.reason


def test_each_side_has_its_own_config(tmp_path):
    program = SLEEPING.replace("pace.SECONDS", "float(__import__('sys').argv[1])")
    study = study_with(tmp_path, program, CONFIG.replace("train.py", "train.py 0.06"))
    edit(study.folder / "config.yaml", "0.06", "0.02")

    assert study.in_process(profsweep.verify, quiet=True).speedup == pytest.approx(3, rel=0.2)


def test_the_gain_is_the_whole_trainings_and_workers_gain_nothing_while_they_wait(tmp_path):
    study = study_with(tmp_path, TRAINING)
    edit(study.folder / "train.py", "4, True", "4, True, num_workers=2 * isinstance(data, Data)")
    verified = study.in_process(profsweep.verify, quiet=True)
    parts = verified.parts.set_index("part")

    assert (verified.verdict, verified.same_training) == ("faster", True) and all(verified.agree.values())
    assert all(24 < seconds < 50 for seconds in parts.loc["validation"])
    assert parts.loc[["data_wait", "forward", "backward", "optimizer", "rest_of_steps"], "after_s"].sum() > 190
    assert verified.speedup == pytest.approx(parts["before_s"].sum() / parts["after_s"].sum(), rel=0.01)


def test_a_change_that_shows_only_after_an_epochs_end_is_found(tmp_path):
    program = TRAINING.replace(
        "torch.nn.Linear(4, 1)", "torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.BatchNorm1d(4))"
    )
    study = study_with(tmp_path, program)
    edit(study.folder / "train.py", "model.train()", "pass")
    verified = study.in_process(profsweep.verify, quiet=True)

    assert (verified.verdict, verified.same_training, "eval mode" in verified.reason) == (
        "changed_training",
        False,
        True,
    )


def test_two_copies_that_do_not_fit_alternate_and_are_never_alive_together(tmp_path):
    alone = "import fcntl\n    lock = open(__file__)\n    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)\n"
    program = f"\n    {alone}    held = bytes(range(256)) * (600 << 12)\n{SLEEPING}"
    study = study_with(tmp_path, program, CONFIG.replace("mem_gb: 4", "mem_gb: 1"))
    edit(study.folder / "pace.py", "0.06", "0.02")
    verified = study.in_process(profsweep.verify, quiet=True)

    assert verified.verdict == "faster" and verified.speedup == pytest.approx(3, rel=0.2)
    assert "host's memory" in figures_of(verified.cautions, "whole_runs_in_turn")["why"]


@pytest.mark.parametrize("killed", ["the command", "all but the programs"])
def test_a_kill_leaves_no_process_stopped(tmp_path, killed):
    sleeping = SLEEPING.replace("pace\n", "pace, multiprocessing\n    multiprocessing.Pool(1)._terminate.cancel()\n", 1)
    study = study_with(tmp_path, sleeping)
    command = study.start("profsweep", "verify")
    below = psutil.Process(command.pid).children

    def programs():
        """With the status of each."""
        found = {}
        for one in below(True):
            with suppress(psutil.NoSuchProcess):
                if one.cmdline()[1:] == ["train.py"]:
                    found[one] = one.status()
        return found

    wait_for(lambda: list(programs().values()).count("stopped") >= 2, "a stop")
    every, spared = below(True), programs()
    others = [] if killed == "the command" else [one.pid for one in set(every) - set(spared)]
    for number, pids in ((signal.SIGSTOP, others), (signal.SIGKILL, [command.pid, *others])):
        for pid in pids:
            with suppress(ProcessLookupError):
                os.kill(pid, number)
    command.wait()

    wait_for(lambda: not any(is_alive(one.pid) for one in every), "every process to end", 60)


def test_two_ranks_take_turns_in_one_slurm_job(slurm, tmp_path):
    program = TRAINING.replace(
        "    optimizer = ", "    model = torch.nn.parallel.DistributedDataParallel(model)\n    optimizer = "
    )
    program = program.replace("torch.manual_seed(0)", "torch.distributed.init_process_group('gloo')")
    config = CONFIG.replace("gpus: 0", "gpus: 0, nodes: 2, tasks_per_node: 1")
    study = study_with(tmp_path, program, config, slurm.env)
    edit(study.folder / "train.py", "sleep(0.01)", "sleep(0.004)")
    printed = study.call("profsweep", "verify", "--slurm")

    assert "Faster: " in printed and "It is the same training." in printed
    records = [json.loads(path.read_text()) for path in study.results.glob("verify/runs/*/run.json")]
    assert [(one["status"], one["ranks"], one["host"].count(",")) for one in records] == [("ok", 2, 1)] * 2
    assert {f"as job {one['slurm_job']}:" in printed for one in records} == {True}


def test_it_needs_the_sandbox(tmp_path):
    study = study_with(tmp_path, SLEEPING, CONFIG + "capture: {divert_checkpoints: false}")

    assert "through the sandbox" in study.profsweep("verify", expect=2)
