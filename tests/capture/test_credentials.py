import json
import secrets
import subprocess

import pytest

from profsweep.capture import credentials, nsys_report
from profsweep.postprocess.supplements.leaks import find_leaks
from tests.rig.captures import Capture

pytestmark = pytest.mark.slow

MARKED = "skip=1 record=3 marker=loop:work"


@pytest.fixture
def key():
    return secrets.token_hex(20)


def exported(report, folder):
    export = folder / "export.sqlite"
    subprocess.run(["nsys", "export", "-q", "true", "-f", "true", "-t", "sqlite", "-o", export, report], check=True)
    return export.read_bytes()


@pytest.mark.parametrize(
    "name",
    "WANDB_API_KEY HF_TOKEN AWS_SECRET_ACCESS_KEY AWS_ACCESS_KEY_ID MLFLOW_TRACKING_PASSWORD PGPASSWORD "  # noqa: SIM905
    "NEPTUNE_API_TOKEN GITHUB_PAT SLURM_JWT cdsapi_key SLACK_WEBHOOK_URL".split(),
)
def test_names_that_look_like_credentials(name):
    assert credentials.find_secrets({name: "s0me-l0ng-value"}) == {name: "s0me-l0ng-value"}


def test_settings_that_only_resemble_credentials_are_left_alone():
    harmless = {
        "TOKENIZERS_PARALLELISM": "parallel-please",
        "MAX_TOKENS": "100000000",
        "HF_TOKEN_PATH": "~/.cache/token",
        "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
        "GOOGLE_APPLICATION_CREDENTIALS": __file__,
        "SSH_AUTH_SOCK": "/tmp/agent.1",
        "OMPI_MCA_orte_precondition_transports_key": "0123456789",
        "PWD": "/no/longer/there",
        "KEYBOARD": "dvorak-programmer",
        "https_proxy": "http://proxy.example:3128",
    }

    assert credentials.find_secrets(harmless) == {}


def test_a_password_in_an_address_and_the_users_own_lists_count():
    variables = {"DATABASE_URL": "postgres://me:hunter22@db.example/x", "LICENCE": "abc", "SORT_KEY": "by-length"}

    assert set(credentials.find_secrets(variables, ["LICENCE"], ["SORT_KEY"])) == {"DATABASE_URL", "LICENCE"}


def test_a_wrapper_script_and_a_subprocess_get_the_key_and_the_report_does_not(tmp_path, nsys, key):
    child = "subprocess.run(['sh', '-c', 'printenv HF_TOKEN > seen-by-child; sleep 0.3'])"
    wrapper = f'set -u; echo "$HF_TOKEN" > seen-by-wrapper; python loop.py "{child}"; true'
    settings = f"{MARKED} option=--stats=true writable=[.]"
    run = Capture(tmp_path, ["bash", "-c", wrapper], "nsys", settings, env={"HF_TOKEN": key})

    assert run.expect().raw == ["rank0.nsys-rep"]
    assert [(tmp_path / f"seen-by-{who}").read_text() for who in ("wrapper", "child")] == [f"{key}\n"] * 2
    assert key.encode() not in exported(run.out / "raw/rank0.nsys-rep", tmp_path)
    assert (run.outcome.leaked_secrets, run.analysis.metrics["steps"]) == ([], 3)
    assert "leaked_secrets" not in run.analysis.system


def test_an_executable_that_is_not_python_gets_the_key(tmp_path, nsys, key):
    program = 'BEGIN { print ENVIRON["HF_TOKEN"] > "seen"; close("seen"); system("sleep 600") }'
    run = Capture(tmp_path, ["awk", program], "nsys", "duration=1 writable=[seen]", env={"HF_TOKEN": key}).expect()

    assert (tmp_path / "seen").read_text() == f"{key}\n"
    assert key.encode() not in exported(run.out / "raw/rank0.nsys-rep", tmp_path)


def test_a_printed_key_is_warned_of_by_name_and_enters_no_file_of_ours(tmp_path, nsys, key):
    code = "assert step < 3, os.environ['WANDB_API_KEY']"
    run = Capture(tmp_path, ["python", "loop.py", code], "nsys", MARKED, env={"WANDB_API_KEY": key}).expect("failed")

    assert run.outcome.leaked_secrets == ["WANDB_API_KEY"]
    assert run.outcome.warnings[0].figures == {"names": ["WANDB_API_KEY"]}
    assert key not in repr(run.outcome)
    assert not [file for file in run.out.rglob("*") if file.is_file() and key.encode() in file.read_bytes()]


def test_a_key_that_the_program_saves_with_its_output_is_warned_of(tmp_path, key):
    code = "open(os.environ['PROFSWEEP_RUN_DIR'] + '/settings', 'w').write(str(os.environ))"
    run = Capture(tmp_path, ["python", "loop.py", code], settings=MARKED, env={"HF_TOKEN": key}).expect()

    assert run.outcome.leaked_secrets == ["HF_TOKEN"]


@pytest.fixture
def leaky_run(tmp_path, nsys, key):
    """A run whose report was made by nsys alone, beside a process that holds a key."""
    (tmp_path / "raw").mkdir()
    (tmp_path / "capture.json").write_text(json.dumps({"hidden_variables": ["OTHER_KEY", "UNUSED_KEY"]}))
    with subprocess.Popen(["sleep", "600"], env={"OTHER_KEY": key, "PATH": "/usr/bin:/bin"}) as bystander:
        subprocess.run(
            [nsys, "profile", "-t", "nvtx", "-s", "none", "-o", tmp_path / "raw/rank0", "sleep", "0.5"], check=True
        )
        bystander.kill()
    return tmp_path


def test_the_export_scan_finds_a_key_without_knowing_its_value_until_it_is_blotted_out(leaky_run, key):
    report, names = leaky_run / "raw/rank0.nsys-rep", ["OTHER_KEY", "UNUSED_KEY"]
    size = report.stat().st_size
    assert find_leaks(leaky_run, names, "nsys") == ["OTHER_KEY"]

    assert "OTHER_KEY" not in nsys_report.blot_out(report, {}, credentials.find_secrets)

    assert find_leaks(leaky_run, names, "nsys") == []
    assert key.encode() not in exported(report, leaky_run)
    assert report.stat().st_size == size


@pytest.mark.parametrize("with_liblz4", [True, False])
def test_blotting_out_changes_nothing_but_the_value(tmp_path, monkeypatch, with_liblz4):
    if not with_liblz4:
        monkeypatch.setattr(nsys_report, "_fast_unpacker", lambda: None)
    # The value's first four bytes are copied from other text, and all of it is copied again later.
    block = b"\x70abcd K=\x07\x00" + b"\x88efghij y\x0c\x00" + b"\xc0 and the end"
    text = b"abcd K=abcdefghij yabcdefghij y and the end"
    assert nsys_report._unpack(block, len(text))[0] == text
    report = tmp_path / "rank0.nsys-rep"
    report.write_bytes(b"QDTEXT00\x02hi" + bytes([len(block), len(text)]) + block)

    assert nsys_report.blot_out(report, {"K": "abcdefghij"}, credentials.find_secrets) == []

    changed = report.read_bytes()[-len(block) :]
    assert nsys_report._unpack(changed, len(text))[0] == b"abcd K=abcd****** yabcd****** y and the end"


def test_a_report_in_an_unknown_format_is_left_alone_and_flagged(tmp_path, key):
    report = tmp_path / "rank0.nsys-rep"
    report.write_bytes(b"a format of the future")

    assert nsys_report.blot_out(report, {"HF_TOKEN": key}, credentials.find_secrets) == ["HF_TOKEN"]
    assert report.read_bytes() == b"a format of the future"
