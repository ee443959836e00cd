import json
import re

import pytest

from profsweep.results.outcome import explain, judge
from tests.rig.notices import ids

SLURM_STOP = "slurmstepd: error: *** JOB 7 ON n1 CANCELLED AT 2026-01-01T10:00:00{} ***"
CRASHED = {"status": "failed", "error": "The program ended with exit status 1.", "log_may_explain": True}
SIGNALLED = {"status": "failed", "error": "The job was cancelled.", "log_may_explain": True, "stopped_by": "signal"}


def judged(folder, log, account=None, exit_code=1, state=""):
    (folder / "job.log").write_bytes(log if isinstance(log, bytes) else log.encode())
    if account:
        (folder / "capture.json").write_text(json.dumps({"format_version": 1, **account}))
    return judge(folder, exit_code, state)


def test_every_failure_string_from_the_field_has_a_cause_and_the_harmless_ones_none(shared):
    table = (shared / "reference/pitfalls.md").read_text().partition("## Error strings")[2]
    rows = [line.split("|")[1:3] for line in table.splitlines() if line.startswith("| `")]
    assert len(rows) > 15
    for strings, cause in rows:
        for string in re.findall("`(.+?)`", strings):
            assert (explain(f"noise\n{string}\nnoise") is None) == ("Harmless" in cause), string


@pytest.mark.parametrize(
    ("text", "status", "words"),
    [
        ("==ERROR== Failed to open/create lock file /tmp/nsight-compute-lock.", "failed", "Set TMPDIR"),
        ("torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 20 MiB", "out_of_memory", "The GPU ran out"),
        ("slurmstepd: error: Detected 1 oom_kill event in StepId=7.batch", "out_of_memory", "resources.mem_gb"),
        (SLURM_STOP.format(" DUE TO TIME LIMIT"), "timeout", "resources.minutes"),
        (
            'Lmod has detected the following error: The following module(s) are unknown:\n"cuda/99"',
            "failed",
            'module "cuda/99" does',
        ),
        ("ERROR: Unable to locate a modulefile for 'cuda/99'", "failed", "module 'cuda/99' does not"),
        ("The following module(s) are unknown", "failed", "The module does not exist"),
        ("sbatch: error: Invalid account or account/partition combination specified", "failed", "resources.account"),
    ],
)
def test_a_known_string_gives_its_status_cause_and_remedy(text, status, words):
    found, message = explain(text)

    assert found == status
    assert words in message


def test_the_earliest_error_is_the_cause_and_a_collectives_timeout_only_a_symptom():
    memory, port, watchdog = (
        "CUDA out of memory. Tried to allocate",
        "EADDRINUSE",
        "Watchdog caught collective operation timeout",
    )

    assert explain(f"{memory}\n{port}") == explain(f"{watchdog}\n{memory}") == explain(memory)
    assert explain(f"{port}\n{memory}") == explain(port)


def test_an_unknown_crash_quotes_the_first_ranks_uncaught_exception(tmp_path):
    log = (
        "1: [rank1]: Traceback (most recent call last):\n1: [rank1]: KeyError: 'a'\n1: \n"
        "1: During handling of the above exception, another exception occurred:\n"
        "1: [rank1]: Traceback (most recent call last):\n"
        + "1:   File x\n"
        * 40
        + "1: [rank1]: \x1b[31mValueError\x1b[0m: no shard\n"
        "0: [rank0]: RuntimeError: Connection closed by peer\n"
    )

    assert judged(tmp_path, log, CRASHED).error.endswith("Its first error was: ValueError: no shard")


def test_an_optional_import_that_failed_earlier_is_not_blamed_for_a_crash(tmp_path):
    log = "warning: ModuleNotFoundError: No module named 'apex'\nTraceback (most recent call last):\nValueError: bad\n"

    assert judged(tmp_path, log, CRASHED).error.endswith("ValueError: bad")


@pytest.mark.parametrize(
    ("log", "status", "warnings"),
    [
        ("CUDA out of memory. Tried to allocate 2 GiB; retrying with a smaller batch", "ok", []),
        ("One or more process it created re-parented", "ok", []),
        ("ERR_NVGPUCTRPERM", "ok", ["counters_restricted"]),
        ("If you see CUPTI_ERROR_INSUFFICIENT_PRIVILEGES, refer to", "ok", []),
        ("failed with error CUPTI_ERROR_INSUFFICIENT_PRIVILEGES (35)", "ok", ["counters_restricted"]),
        ("CUDA injection initialization failed.", "ok", ["profiler_not_attached"]),
        (
            "Installed CUDA driver version (13.0) is not supported by this build of Nsight Systems.",
            "ok",
            ["nsys_older_than_driver"],
        ),
        ("Exceeded max GPU buffer count", "partial", ["profiler_buffers_full"]),
        ("CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED", "failed", []),
    ],
)
def test_the_log_is_read_after_a_complete_capture_too(tmp_path, log, status, warnings):
    outcome = judged(tmp_path, log, {"status": "ok"}, 0)

    assert (outcome.status, ids(outcome.warnings)) == (status, warnings)


@pytest.mark.parametrize(("left", "status"), [("rank1.nsys-rep", "ok"), ("rank1.qdstrm", "failed")])
def test_a_crash_of_nsys_fails_a_complete_capture_only_if_a_report_is_unfinished(tmp_path, left, status):
    (tmp_path / "raw").mkdir()
    for name in ("rank0.nsys-rep", left):
        (tmp_path / "raw" / name).touch()
    assert judged(tmp_path, "Connection to Agent lost.", {"status": "ok"}, 0).status == status


def test_a_complete_capture_stands_though_its_job_was_then_killed(tmp_path):
    assert judged(tmp_path, SLURM_STOP.format(" DUE TO TIME LIMIT"), {"status": "ok"}, None, "TIMEOUT").status == "ok"


@pytest.mark.parametrize("account", [None, SIGNALLED], ids=["killed", "signalled"])
@pytest.mark.parametrize(
    ("log", "state", "status", "words"),
    [
        ("", "TIMEOUT", "timeout", "time limit"),
        (SLURM_STOP.format(" DUE TO TIME LIMIT"), "", "timeout", "time limit"),
        (SLURM_STOP.format(""), "", "failed", "cancelled"),
        ("", "CANCELLED by 1000", "failed", "cancelled"),
        ("", "OUT_OF_MEMORY", "out_of_memory", "host ran out"),
        ("", "NODE_FAIL", "failed", "node failed"),
    ],
)
def test_a_job_ended_from_outside_is_judged_by_the_scheduler_or_its_message(
    tmp_path, account, log, state, status, words
):
    outcome = judged(tmp_path, log, account, None, state)

    assert outcome.status == status
    assert words in outcome.error


@pytest.mark.parametrize(
    ("then", "state", "status"),
    [
        ("", "OUT_OF_MEMORY", "out_of_memory"),
        ("slurmstepd: error: Detected 1 oom_kill event in StepId=7.0.", "FAILED", "out_of_memory"),
        ("==ERROR== Failed to save memory for replay.", "", "out_of_memory"),
        ("ValueError: no such layer", "FAILED", "failed"),
        ("", "TIMEOUT", "timeout"),
    ],
)
def test_ncus_copy_of_the_gpus_memory_is_blamed_only_if_the_host_ran_out(tmp_path, then, state, status):
    log = f"==WARNING== Backing up device memory in system memory. Kernel replay might be slow.\n{then}\n"
    outcome = judged(tmp_path, log, SIGNALLED if state == "TIMEOUT" else CRASHED, state=state)

    assert (outcome.status, "Nsight Compute" in outcome.error) == (status, status == "out_of_memory")


def test_a_failure_in_set_up_quotes_the_log_and_blots_out_credentials(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_only_for_this_test")
    outcome = judged(tmp_path, b"\xff\xfe\nlogin refused for hf_only_for_this_test\n", exit_code=3)

    assert outcome.error.startswith("The job ended with exit status 3")
    assert outcome.error.endswith("login refused for " + "*" * 21)
    assert outcome.leaked_secrets == ["HF_TOKEN"]


def test_a_job_that_left_nothing_has_still_failed_with_a_cause(tmp_path):
    assert judge(tmp_path, None).error == "The job was killed before the capture was complete."
