"""The controller and its jobs are killed at many moments; a restart must finish the study with no capture twice."""

import base64
import itertools
import os
import random
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from profsweep.engine import attempts
from profsweep.engine.slurm import Slurm
from profsweep.results.layout import Results
from profsweep.results.record import RunRecord
from tests.rig.studies import SMALL, Study
from tests.rig.waiting import wait_for

pytestmark = pytest.mark.slow


def kill_after_planning(study, seconds):
    before = set(study.results.glob(".profsweep/work/*"))
    controller = study.start("snakemake", "--profile", "local")
    wait_for(lambda: set(study.results.glob(".profsweep/work/*")) - before or controller.poll() is not None, "a plan")
    time.sleep(seconds)
    controller.kill()
    controller.wait()


def test_killing_the_controller_again_and_again_repeats_no_capture(tmp_path):
    study = Study(tmp_path / "s", SMALL + "command: python work.py {{ n }}\nsweep: {n: [1, 2, 3]}")
    chance = random.Random(6)
    for _ in range(4):
        kill_after_planning(study, chance.uniform(0, 2.5))
    study.snakemake("local")
    assert [row["steps"] for row in study.rows().values()] == ["3"] * 3
    assert sorted(start["argv"][0] for start in study.starts()) == list("123")


def test_a_kill_while_the_tables_were_written_does_not_stop_the_next_invocation(tmp_path):
    study = Study(tmp_path / "s", SMALL + "command: python work.py")
    study.snakemake("local")
    (started := study.folder / ".snakemake/incomplete").mkdir(exist_ok=True)
    (started / base64.urlsafe_b64encode(b"results/summary.csv").decode()).write_text('{"external_jobid": null}')
    study.snakemake("local")
    assert (study.rows()["default_none"]["steps"], len(study.starts())) == ("3", 1)


def test_a_capture_that_was_finished_but_not_published_when_everything_died_is_kept(tmp_path):
    study = Study(tmp_path / "s", SMALL + "command: python work.py --hold hold")
    (study.folder / "hold").touch()
    controller = study.start("profsweep", "run")
    (start,) = study.wait_for_starts(1, controller)
    ancestors = list(itertools.takewhile(lambda p: p.pid != os.getpid(), psutil.Process(start["pid"]).parents()))
    ours = list(itertools.dropwhile(lambda p: "profsweep.engine.job" not in p.cmdline(), ancestors))
    ours[0].suspend()
    (study.folder / "hold").unlink()
    wait_for(lambda: list(study.results.glob(".profsweep/attempts/*/capture.json")), "the capture's end")
    for process in reversed(ours):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    controller.wait()
    study.profsweep("run")
    assert study.rows()["default_none"]["steps"] == "3"
    assert len(study.starts()) == 1


@pytest.mark.parametrize("renames", range(3))
@pytest.mark.parametrize(("status", "kept"), [("ok", "new"), ("failed", "old")])
def test_publishing_goes_on_after_a_crash_between_any_two_renames(tmp_path, monkeypatch, renames, status, kept):
    results, attempt = Results(tmp_path), Results(tmp_path).attempts / "run@1"
    for folder, content, state, day in [
        (results.run("run"), "old", "ok", "1"),
        (results.run("run") / "latest-attempt", "", "pending", ""),
        (attempt, "new", status, "2"),
    ]:
        RunRecord("run", "point", "none", state, started=day, ended=day, analysis_key="k").save(folder)
        (folder / "report").write_text(content)

    real, left = Path.rename, iter(range(renames))

    def dying(source, target):
        if next(left, None) is None:
            raise KeyboardInterrupt
        return real(source, target)

    with monkeypatch.context() as patch, suppress(KeyboardInterrupt):
        patch.setattr(Path, "rename", dying)
        attempts.settle(results, attempt, Slurm(tmp_path))
    assert {"old", "new"} <= {path.read_text() for path in tmp_path.rglob("report")}
    for unfinished in attempts.unfinished(results):
        attempts.settle(results, unfinished, Slurm(tmp_path))
    assert (results.run("run") / "report").read_text() == kept
    assert (results.run("run") / "latest-attempt/report").exists() == (status == "failed")


def test_a_script_that_slurms_signal_reaches_first_was_still_ended_from_outside(tmp_path):
    (tmp_path / "job.sh").write_text("(sleep 0.5; kill $PPID) & kill $$")
    step = (
        "import os, pathlib; from profsweep.engine import job; job._SIGNAL_DELAY_S = 60;"
        "print(job._run_script(pathlib.Path.cwd(), dict(os.environ), None))"
    )
    said = subprocess.check_output([sys.executable, "-c", step], cwd=tmp_path, env=os.environ | {"SLURM_JOB_ID": "7"})
    assert said == b"None\n"
