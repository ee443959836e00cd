"""What Snakemake's rules call: `python -m profsweep.engine.job STEP WORK RUN`.

A step that has recorded its failure exits with 0, so that Snakemake goes on to `collect`.
"""

import os
import shlex
import signal
import subprocess
import sys
import traceback
from collections.abc import Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from profsweep import garbage, paths
from profsweep.capture.processes import wait_until
from profsweep.engine import attempts, edits, environment, locks, measuring
from profsweep.engine.slurm import outside_job
from profsweep.engine.work import Work
from profsweep.errors import ProfsweepError, describe
from profsweep.results.layout import Results, latest, standing
from profsweep.results.notices import notice
from profsweep.results.outcome import explain
from profsweep.results.record import GOOD, RunRecord
from profsweep.study.spec import RunSpec

ANALYSIS_UNFINISHED = (
    "The analysis did not finish, and the capture is kept. Run the study again; "
    "if this machine limits memory, lower `slurm.analyse_here_mb`."
)
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR2)
# Slurm signals a job's processes one by one, so the script may have died of it before we get ours.
_SIGNAL_DELAY_S = 1


def command(step: str, work: Work) -> str:
    """Shell code that lacks only the run's name."""
    return module_command("job", step, str(work.folder))


def module_command(module: str, *arguments: str) -> str:
    """It starts beside the package, which no study's file can shadow."""
    words = [sys.executable, "-m", f"profsweep.engine.{module}", *arguments]
    return f"cd {shlex.quote(str(paths.PACKAGE.parent))} && {shlex.join(words)}"


def capture(work: Work, spec: RunSpec, lock: int | None) -> str:
    """Returns the cause of failure, if any."""
    results, job = work.results, os.environ.get("SLURM_JOB_ID", "")
    if work.orders.on_slurm:
        # Slurm starts a job again when its node fails, perhaps after the capture was done.
        for attempt in attempts.unfinished(results, spec.name):
            attempts.settle(results, attempt, work.slurm)
        if (done := standing(results.run(spec.name))) and done.status in GOOD and done.slurm_job == job:
            return ""

    if error := measuring.fail_if_blocked(results, spec):
        return error
    attempt = attempts.begin(results, spec, job)
    if spec.traced:
        measuring.hand_over(results.run(spec.traced), attempt)
    if spec.manifest:
        from profsweep.engine.kubernetes.capture import capture_in_pod

        record = capture_in_pod(work, spec, attempt)
    else:
        work.report(spec.name, "started", job)
        record = attempts.judged(
            attempt, _run_script(attempt, environment.for_script(work.orders, spec, work.slurm), lock)
        )
    if record.status not in GOOD and not record.interrupted and any(attempt.glob("ipu/*/**/*.json")):
        _keep_memory_tables(attempt, record)
    if record.interrupted:
        # The controller settles it, once Slurm can tell a time limit from a cancellation.
        raise SystemExit(1)
    return "" if attempts.finish(results, attempt, record).status in GOOD else record.error


def _keep_memory_tables(attempt: Path, record: RunRecord) -> None:
    """An IPU compile that runs out of memory still says what took it. No failed run is analysed later."""
    from profsweep.postprocess.run_tables import analyse_into

    try:
        if analyse_into(attempt, record, {}).metrics.get("tiles_out_of_memory"):
            # Whatever words the framework had for it.
            record.status, record.error = explain("Out of memory on tile") or (record.status, record.error)
    except (ProfsweepError, OSError) as error:
        record.warnings.append(notice("memory_profile_not_analysed", error=error))


def analyse(work: Work, spec: RunSpec, lock: int | None) -> str:
    error = _analyse_one(work, spec, lock)
    traced = standing(work.results.run(spec.traced)) if spec.traced and not error else None
    return _analyse_one(work, work.spec(spec.traced), lock) if traced and traced.status in GOOD else error


def _analyse_one(work: Work, spec: RunSpec, lock: int | None) -> str:
    folder = work.results.run(spec.name)
    # Written first, because a process that is killed cannot say so afterwards.
    record = replace(RunRecord.load(folder), analysis_key="", analysis_error=ANALYSIS_UNFINISHED)
    record = replace(record, samples_per_step=spec.record.samples_per_step, total=spec.record.total)
    replace(record, analysis=spec.analysis).save(folder)
    raw_mb = sum(path.stat().st_size for path in folder.glob("raw/**/*") if path.is_file()) / 2**20
    if work.orders.on_slurm and raw_mb > spec.settings.get("slurm", {}).get("analyse_here_mb", raw_mb):
        return _analyse_in_cpu_job(work, spec)
    return make_tables(work, spec, lock)


def make_tables(work: Work, spec: RunSpec, lock: int | None) -> str:
    from profsweep.postprocess.run_tables import analyse_run  # pandas is not for the job that holds the GPU

    folder = work.results.run(spec.name)
    record = RunRecord.load(folder)
    # An older nsys cannot read a newer one's report, so the one that wrote it comes first.
    tools = {"nsys": path} if os.access(path := record.tools.get("nsys", ""), os.X_OK) else {}
    try:
        analyse_run(folder, spec.analysis | tools)
    except Exception as error:
        traceback.print_exc()
        known = isinstance(error, ProfsweepError | OSError)
        return _analysis_failed(work, spec, describe(error) if known else f"This is a bug in profsweep: {error!r}.")
    replace(RunRecord.load(folder), analysis_key=spec.analysis_key, analysis_error="").save(folder)
    edits.retire(work.results, spec.name)
    return ""


def _analysis_failed(work: Work, spec: RunSpec, cause: str) -> str:
    folder = work.results.run(spec.name)
    error = f"The analysis failed, and the capture is kept (`--rerun {spec.name}` makes a new one). {cause}"
    replace(RunRecord.load(folder), analysis_error=error).save(folder)
    return error


def _analyse_in_cpu_job(work: Work, spec: RunSpec) -> str:
    log = work.folder / "logs" / f"{spec.name}.tables.log"
    submit = [work.slurm.command("sbatch"), "--wait", f"--job-name={work.slurm.job_name}", "--export=ALL"]
    submit += [f"--comment=analyse_{spec.name}", f"--output={str(log).replace('%', '%%')}"]
    submit += [*spec.analysis_allocation.options, f"--wrap={command('tables', work)} {spec.name}"]
    done = subprocess.run(
        submit, cwd=work.folder, env=outside_job(), stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    record = RunRecord.load(work.results.run(spec.name))
    if not done.returncode:
        return ""
    if record.analysis_error != ANALYSIS_UNFINISHED:
        return record.analysis_error
    said = (log.read_text(errors="replace") if log.exists() else done.stderr).strip().splitlines()[-1:]
    return _analysis_failed(work, spec, f"Its CPU job did not finish: {''.join(said)} Check `slurm.cpu_jobs`.")


def start_script(
    attempt: Path, env: dict[str, str], lock: int | None, prepare: Callable[[], None] | None = None
) -> subprocess.Popen[bytes]:
    """`prepare` is called in the new process."""
    with (attempt / "job.log").open("ab") as log:
        interpreter = shlex.split((attempt / "job.sh").read_text().partition("\n")[0].partition("#!")[2]) or ["bash"]
        return subprocess.Popen(
            [*interpreter, str(attempt / "job.sh")],
            env=env | {"PROFSWEEP_OUT": str(attempt)},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            pass_fds=[] if lock is None else [lock],
            preexec_fn=prepare,
        )


def _run_script(attempt: Path, env: dict[str, str], lock: int | None) -> int | None:
    """The script's exit code, or None if it was ended from outside."""
    received: list[int] = []
    script = start_script(attempt, env, lock)

    def pass_on(number: int, _frame: object) -> None:
        received.append(number)
        script.terminate()

    for number in _ENDING_SIGNALS:
        signal.signal(number, pass_on)
    exit_code = script.wait()
    if exit_code and "SLURM_JOB_ID" in os.environ:
        wait_until(lambda: received, _SIGNAL_DELAY_S)
    return None if received else exit_code


def _has_failed(work: Work, run: str) -> bool:
    """Whether its capture has, so that there is nothing to analyse."""
    return RunRecord.load(latest(work.results.run(run))).status not in (*GOOD, "pending")


def main(step: str, folder: str, run: str) -> int:
    on_node = step == "tables" or environment.is_submitted_job()
    with nullcontext() if on_node else locks.working(Results(Path(folder).parents[2])) as lock:
        if not Path(folder).is_dir():
            print("A later invocation has taken over this study.", file=sys.stderr)
            return 1
        work = Work.load(Path(folder))
        try:
            if step == "analyse" and _has_failed(work, run):
                return 0
            error = {"capture": capture, "analyse": analyse, "tables": make_tables}[step](work, work.spec(run), lock)
            # `tables` is no rule. Its status is for the `analyse` step that waits for it.
            status = 1 if error and step == "tables" else 0
        except (ProfsweepError, OSError) as problem:
            error, status = describe(problem), 1
        if error:
            print(error, file=sys.stderr)
        with suppress(OSError):  # events only feed the progress display
            work.report(run, "failed" if error else "captured" if step == "capture" else "analysed", error)
        return status


if __name__ == "__main__":
    garbage.collect_seldom()
    sys.exit(main(*sys.argv[1:]))
