"""Of the Pythons that a batch script starts, the one that makes steps is captured, and the others run as usual."""

import shutil
import tempfile
import uuid
from pathlib import Path

import pytest

from tests.rig import launchers
from tests.rig.captures import PROGRAMS
from tests.rig.notices import ids
from tests.rig.sandbox import tree, write


@pytest.mark.parametrize("profiler", ["none", "nsys"])
def test_what_comes_before_the_training_runs_as_usual_and_what_follows_does_not_run(scripted, profiler, request):
    if profiler == "nsys":
        request.getfixturevalue("nsys")
    run = scripted.capture(
        """
        count=$(echo 20 | python -c 'print(int(input()) + 1); exit(3)'); status=$?
        python -c 'import time; time.sleep(600)' &
        export PYTHONPATH=src
        env -i SEEN=$SEEN PATH=$PATH PYTHONPATH=$PYTHONPATH python fit.py "$count" $status
        echo after the training
        """,
        profiler,
    ).expect()
    [rank] = scripted.seen()
    assert (rank["argv"], rank["env"]["PYTHONPATH"]) == (["21", "3"], "src")
    assert not {"OMP_NUM_THREADS", "RANK", "MASTER_ADDR", "PYTHONUNBUFFERED"} & set(rank["env"])
    assert (run.outcome.ranks, run.steps(), "after the training" in run.log) == (1, [1, 2, 3], False)
    assert run.raw == (["rank0.nsys-rep"] if profiler == "nsys" else [])


def test_a_training_that_ends_by_itself_ends_the_script(scripted):
    code = "import sys, time\nfor _ in range(3): time.sleep(0.01); sys.profsweep_step()"
    run = scripted.capture(f"python -c '{code}'\necho after the training", settings="skip=0 record=50").expect(
        "partial"
    )
    assert "after the training" not in run.log
    assert "script_program_ended" in ids(run.outcome.warnings)


def test_a_helper_gets_the_signals_that_the_script_sends_it(scripted):
    (scripted.folder / "helper.py").write_text(
        "import signal, sys, time\n"
        "signal.signal(signal.SIGUSR1, lambda *_: open('heard', 'w'))\n"
        "signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))\n"
        "print(__import__('os').getpid(), flush=True)\n"
        "time.sleep(600)"
    )
    scripted.capture("""
        start() { rm -f pid; python helper.py >pid & until [ -s pid ]; do sleep 0.05; done; }
        start; kill -USR1 $!; until [ -e heard ]; do sleep 0.05; done
        kill $!; wait $!; status=$?
        start; kill -9 $!; while grep -qs '^State:.*[RS] ' /proc/$(<pid)/status; do sleep 0.05; done
        python fit.py $status
    """).expect()
    assert scripted.seen()[0]["argv"] == ["7"]


def test_what_the_script_has_staged_is_removed_and_what_was_there_stays(scripted, tmp_path):
    write(tmp_path / "tmp", {"kept/data": "real"})
    scripted.env["TMPDIR"], shared_memory = str(tmp_path / "tmp"), Path(f"/dev/shm/{uuid.uuid4().hex}")
    scripted.capture(f"""
        mkdir -p $TMPDIR/stage $TMPDIR/kept/stage {shared_memory}; cp fit.py $TMPDIR/stage; cp fit.py {shared_memory}
        head -c 2M /dev/zero >$TMPDIR/data.tar
        python $TMPDIR/stage/fit.py
    """).expect()
    assert (sorted(tree(tmp_path / "tmp")), shared_memory.exists()) == (["kept", "kept/data"], False)


def test_older_data_that_the_script_has_moved_is_not_taken_for_staged(scripted):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as old:
        write(Path(old), {"data": "real"})
        scripted.capture(f"mv {old} {old}.new; python fit.py").expect()
        Path(f"{old}.new").rename(old)
        assert Path(old, "data").read_text() == "real"


def test_a_writable_folder_is_not_taken_for_staged(scripted, tmp_path):
    (tmp_path / "tmp").mkdir()
    scripted.env["TMPDIR"] = str(tmp_path / "tmp")
    settings = f"skip=1 record=3 writable=[{scripted.env['SEEN']},{tmp_path}/tmp/cache]"
    scripted.capture("mkdir $TMPDIR/cache $TMPDIR/stage; python fit.py", settings=settings).expect()
    assert sorted(tree(tmp_path / "tmp")) == ["cache"]


def test_an_error_is_found_in_the_log_file_that_the_script_chose(scripted):
    (scripted.folder / "train.log").write_text("CUDA error: out of memory\n")
    run = scripted.capture("python -c 'raise ValueError(\"no data\")' >>train.log 2>&1\necho done").expect("failed")
    assert "no step was seen" in run.outcome.error
    assert "ValueError: no data" in run.outcome.error


def test_a_missing_profiler_matters_only_to_the_python_that_trains(scripted):
    settings = "skip=1 record=3 option=executable=absent"
    run = scripted.capture("python -c 'print(6 * 7)'\npython fit.py", "nsys", settings).expect("failed")
    assert ("42" in run.log, "`absent` was not found" in run.outcome.error) == (True, True)


def test_what_a_profiler_says_as_it_fails_to_start_reaches_the_log(scripted, nsys):
    run = scripted.capture("python fit.py", "nsys", "skip=1 record=3 option=--no-such-option=1").expect("failed")
    assert "does not accept '--no-such-option" in run.outcome.error


def test_of_two_trainings_at_once_the_figures_are_of_one(scripted):
    run = scripted.capture("python fit.py &\npython fit.py &\nwait", settings="skip=20 record=3").expect()
    assert (run.outcome.ranks, ids(run.outcome.warnings)) == (1, ["several_trainings"])


def test_the_ranks_of_two_trainings_are_never_mixed(scripted):
    code = "for rank in 0 0 1; do RANK=$rank WORLD_SIZE=2 python fit.py & done; wait"
    assert "as rank 0 of 2" in scripted.capture(code, settings="skip=500 record=3").expect("failed").outcome.error


@pytest.mark.slow
@pytest.mark.parametrize("profiler", ["torch", "nsys"])
def test_the_ranks_of_a_launcher_are_learnt_from_their_probes(scripted, profiler, request):
    if profiler == "nsys":
        request.getfixturevalue("nsys")
    shutil.copy(PROGRAMS / "plain.py", scripted.folder)
    launchers.install(scripted.folder)
    code = """
        export MASTER_ADDR=127.0.0.1 MASTER_PORT=$(python -c 'import socket as s; print(s.create_server(("127.0.0.1", 0)).getsockname()[1])')
        OMP_NUM_THREADS=1 python -m accelerate.commands.launch --num_machines 1 --num_processes 2 --machine_rank 0 plain.py
    """  # noqa: E501
    run = scripted.capture(code, profiler, "skip=2 record=8 sample_seconds=0.01 inspect=false").expect()
    assert (run.outcome.ranks, run.steps(0)) == (2, run.steps(1))
    assert run.analysis.metrics["steps"] == 8
    assert sorted(run.analysis.tables["ranks"]["rank"]) == [0, 1]
    assert sorted(path.name for path in run.out.glob("samples/host-*")) == ["host-rank0.csv", "host-rank1.csv"]
