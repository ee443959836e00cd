"""A watched job runs as it would have, whatever becomes of its records."""

import os
import shutil
import signal
import subprocess
import sys

import psutil
import pytest

import profsweep
from profsweep.trace.watched import read_watched
from tests.rig.waiting import wait_for
from tests.rig.watched import finish, standing, start, wait_until

MARKER = {"options": ["--marker", "train:step"]}
LOOP = """
import os, select, sys, time

def step():
    time.sleep(0.01)

while not select.select([sys.stdin], [], [], 0)[0]:
    step()
print(sys.stdin.readline().strip())
"""


def looping(folder):
    """It makes steps until it is given a line."""
    (folder / "train.py").write_text(LOOP)
    job = start(folder, sys.executable, "train.py", **MARKER)
    wait_until(folder / "out", lambda now: (now["steps"] or 0) > 1, "steps")
    return job


def recorders(folder):
    return [
        one
        for one in psutil.process_iter(["cmdline"])
        if (one.info["cmdline"] or [])[-2:] == ["record", str(folder / "out")]
    ]


def test_its_output_status_files_signals_and_children_are_its_own(tmp_path):
    (tmp_path / "train.py").write_text("""
import glob, os, signal, sys, threading, time

def step():
    time.sleep(0.01)

for _ in range(150):
    step()
open("result", "a").write("x")
for thread in threading.enumerate()[1:]:
    thread.join()
print([str(signal.getsignal(number)) for number in signal.valid_signals()])
print(signal.pthread_sigmask(signal.SIG_BLOCK, []))
print(sys.path, sys.argv, file=sys.stderr)
while hasattr(sys, "profsweep_step") and not glob.glob("out/records/*"):  # until the recorder is up
    time.sleep(0.01)
try:
    os.wait()
except ChildProcessError:
    sys.exit(3)
""")
    command = ["bash", "-c", f"grep SigIgn /proc/self/status; {sys.executable} train.py -o x"]
    bare = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finish(tmp_path, *command, **MARKER) == (3, bare.stdout, bare.stderr)
    assert ((tmp_path / "result").read_text(), sorted(os.listdir(tmp_path))) == ("xx", ["out", "result", "train.py"])
    assert (standing(tmp_path / "out")["state"], standing(tmp_path / "out")["steps"]) == ("failed", 150)
    wait_for(lambda: not recorders(tmp_path), "the recorder to end")


def test_a_script_sees_its_own_pythonpath_and_each_python_has_the_probe(tmp_path, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    (tmp_path / "code").mkdir()
    (tmp_path / "code/train.py").write_text(
        "import os, sys\nprint(sys.path, os.environ.get('PYTHONPATH'), os.getpid() == int(sys.argv[1] or input()))\n"
        "print('probe', hasattr(sys, 'profsweep_step'))"
    )
    (tmp_path / "job.sh").write_text("""
        [ -z "$PYTHONPATH" ] && echo empty
        python code/train.py 0
        mkfifo pid; PYTHONPATH=${PYTHONPATH}:lib python code/train.py "" <pid & echo $! >pid; wait; rm pid
        env PYTHONPATH=other python code/train.py 0
        export PYTHONPATH=lib; sh -c 'python code/train.py 0'
        trap; echo $-
    """)
    bare = subprocess.run(["bash", "job.sh"], cwd=tmp_path, capture_output=True, text=True).stdout
    assert (bare.count("probe False"), bare.count("True")) == (4, 1)
    assert finish(tmp_path, "bash", "job.sh") == (0, bare.replace("probe False", "probe True"), "")


@pytest.mark.parametrize(
    ("call", "end", "state", "said"),
    [
        ("multiprocessing.Process(target=train).start()", "raise ValueError", "failed", "ValueError at train.py:8"),
        ("train()", "sys.exit(143)", "failed", "exit status 143 at train.py:8"),
        ("train()", "sys.exit(0)", "finished", "30 steps, of 1,000"),
    ],
)
def test_a_training_that_ends_early_says_how_and_where(tmp_path, call, end, state, said):
    (tmp_path / "train.py").write_text(f"""import multiprocessing, sys, time
def step():
    pass
def train():
    for number in range(1000):
        time.sleep(2.1 * (number == 5))
        step()
        if number == 29: {end}
{call}
""")
    finish(tmp_path, sys.executable, "train.py", **MARKER)
    now = standing(tmp_path / "out")
    assert (now["state"], now["steps"]) == (state, 30)
    assert said in " ".join(now["answer"])


def test_what_its_signal_handler_raises_within_the_probe_reaches_it(tmp_path):
    (tmp_path / "train.py").write_text("""
import signal, sys

class Preempted(Exception):
    pass

def step():
    pass

def handle(*_):
    raise Preempted

signal.signal(signal.SIGUSR1, handle)
events = sys.profsweep_step.__self__
step()
events.counting.listen(lambda _: signal.raise_signal(signal.SIGUSR1))
try:
    step()
except Preempted:
    print("saving")
""")
    assert finish(tmp_path, sys.executable, "train.py", **MARKER) == (0, "saving\n", "")


def test_a_fault_of_the_probe_switches_it_off_and_the_training_goes_on(tmp_path):
    (tmp_path / "train.py").write_text("""
import os, sys, time

def step():
    pass

step()
sys.profsweep_step.__self__.counting.listen(lambda _: 1 / 0)
for _ in range(5):
    step()
while len(os.listdir("/proc/self/task")) > 1:
    time.sleep(0.01)
print("done")
""")
    assert finish(tmp_path, sys.executable, "train.py", **MARKER) == (0, "done\n", "")
    now = standing(tmp_path / "out")
    assert now["state"] == "unrecorded"
    assert "ZeroDivisionError" in now["answer"][1]


def fill(out):
    (file,) = out.glob("records/*")
    (out / "link").symlink_to("/dev/full")
    (out / "link").replace(file)


def hang(out):
    (file,) = out.glob("records/*")
    os.mkfifo(out / "pipe")
    (out / "pipe").replace(file)


@pytest.mark.parametrize("fault", [fill, shutil.rmtree, hang])
def test_the_training_finishes_whatever_happens_to_the_folder(tmp_path, fault):
    job = looping(tmp_path)
    (recorder,) = recorders(tmp_path)
    fault(tmp_path / "out")
    if fault is hang:
        wait_for(lambda: _is_opening(recorder.pid), "the hang")
    else:
        wait_for(lambda: recorder not in recorders(tmp_path), "the recorder to end")
    assert (job.communicate("trained\n", timeout=120), job.returncode) == (("trained\n", ""), 0)
    assert (tmp_path / "out").exists() == (fault is not shutil.rmtree)
    if fault is hang:
        recorder.kill()


def _is_opening(pid):
    with open(f"/proc/{pid}/wchan") as file:
        return file.read() in ("wait_for_partner", "pipe_wait", "fifo_open")


def test_where_the_folder_cannot_be_made_the_job_runs_unwatched(tmp_path):
    status, output, errors = finish(tmp_path, "echo", "trained", options=["-o", "/proc/nowhere"])
    assert (status, output) == (0, "trained\n")
    assert "/proc/nowhere" in errors and "not watched" in errors


def test_a_folder_with_anothers_report_is_refused_before_the_job(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    status, output, errors = finish(tmp_path, "echo", "trained", options=["-o", "."])
    assert (status, output, os.listdir(tmp_path)) == (2, "", ["report.html"])
    assert "report.html" in errors
    assert finish(tmp_path, "no-such-program")[0] == 127


def test_after_kill_9_the_records_say_what_it_was_doing(tmp_path):
    job = looping(tmp_path)
    assert standing(tmp_path / "out")["state"] == "running"
    job.send_signal(signal.SIGKILL)
    assert job.wait() == -signal.SIGKILL
    wait_until(tmp_path / "out", lambda now: now["state"] == "killed", "the recorder's last line")
    killed = profsweep.analyze(tmp_path / "out").events.iloc[-1]
    assert (killed["event"], killed["lines"].partition(":")[0]) == ("killed", "train.py")


def test_a_leak_is_put_down_to_its_variable(tmp_path):
    (tmp_path / "train.py").write_text(
        LOOP.replace("    step()\n", "    step()\n    kept.append(b'x' * 100_000 + bytes(1))\n").replace(
            "def step", "kept = []\ndef step"
        )
    )
    job = start(tmp_path, sys.executable, "train.py", **MARKER)
    holders = wait_for(
        lambda: [one for own in read_watched(tmp_path / "out").processes for one in own.record.holders], "a holder"
    )
    job.communicate("\n")
    assert (holders[0].name, holders[0].spot.line) == ("kept", 10)


def test_a_killed_recorder_is_replaced_and_the_process_stays_one_start(tmp_path):
    job = looping(tmp_path)
    recorders(tmp_path)[0].kill()
    wait_for(lambda: len(list(tmp_path.glob("out/records/*"))) == 2, "a second recorder")
    job.communicate("\n")
    assert list(profsweep.analyze(tmp_path / "out").starts["ending"]) == ["finished"]


@pytest.mark.parametrize(
    "loop",
    [
        "for turn in range(100, 1100):\n    step()\n    if turn < 0:\n        break",
        "for epoch in range(4):\n    for batch in range(250):\n        step()",
        "done = 0\nwhile done < 4000 and step:\n    step()\n    done += 4",
        "done, last = 0, 999\nwhile True:\n    step()\n    done += 1\n    if done > last:\n        break",
    ],
)
def test_the_length_is_read_from_the_programs_loop(tmp_path, loop):
    (tmp_path / "train.py").write_text(f"import time\n\ndef step():\n    time.sleep(0.03)\n\n{loop}\n")
    job = start(tmp_path, sys.executable, "train.py", **MARKER)
    now = wait_until(tmp_path / "out", lambda now: now["steps_left"], "its length")
    job.kill()
    assert now["steps"] + now["steps_left"] == pytest.approx(1000, abs=1)
