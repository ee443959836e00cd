"""Edit the program, and run the study again."""

import json
import shutil

import pytest

import profsweep
from tests.rig.studies import SMALL, Study, without_snakemake

FILES = {
    "go.sh": 'echo "{\\"made\\": $RANDOM}" > made.json\n. lib/vars.sh\npython train.py\n',
    "lib/vars.sh": "export A=1\n",
    "train.py": """\
import json, os, time
import profsweep
from lib import speed
ms = json.load(open("speed.json"))["ms"] * speed.FACTOR + 0 * json.load(open("made.json"))["made"]
runs = json.load(open("state.json")) if os.path.exists("state.json") else 0
with open("state.json", "w") as file:
    json.dump(runs + 1, file)
while True:
    time.sleep(ms / 1000)
    profsweep.step()
""",
    "lib/speed.py": "FACTOR = 1\n",
    "lib/unused.py": "",
    "speed.json": '{"ms": 400}',
    "state.json": "0",
}


@pytest.fixture(scope="module")
def captured(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("edits") / "study", SMALL + "command: bash go.sh\ncapture: {writable: [.]}")
    for name, text in FILES.items():
        (study.folder / name).parent.mkdir(exist_ok=True)
        (study.folder / name).write_text(text)
    study.profsweep("run")
    return study.folder


@pytest.fixture
def study(captured, tmp_path):
    study = Study(tmp_path / "moved", "")
    shutil.copytree(captured, study.folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("starts.jsonl"))
    return study


@pytest.mark.parametrize("name", [*FILES, "made.json"])
def test_only_what_the_job_read_of_the_users_own_makes_it_stale(study, name):
    assert list(profsweep.plan(study.folder)["needs"]) == ["nothing"]
    with (study.folder / name).open("a") as file:
        file.write("\n")
    stale = name in ("go.sh", "lib/vars.sh", "train.py", "lib/speed.py", "speed.json")
    assert list(profsweep.plan(study.folder)["needs"]) == ["capture" if stale else "nothing"]
    assert list(profsweep.plan(study.folder, settings={"track_edits": False})["needs"]) == ["nothing"]


def test_profsweeps_own_files_are_not_the_users(study):
    files = json.loads((study.results / "runs/default_none/run.json").read_text())["files"]
    assert sorted(files) == ["go.sh", "lib/speed.py", "lib/vars.sh", "speed.json", "train.py"]


def test_an_edit_is_named_and_the_result_from_before_it_is_kept_and_shown(study):
    before = float(study.rows()["default_none"]["step_ms_mean"])
    (study.folder / "lib/speed.py").write_text("FACTOR = 0.1\n")
    span = {"started": "2026-01-01T10:00:00+00:00", "ended": "2026-01-01T10:06:00+00:00"}
    (study.results / "runs/default_none/run.json").write_text(json.dumps(study.record("default_none") | span))
    said = "Changed since the last capture: lib/speed.py. That makes 1 run stale, which took 6.0 min and 0.10 GPU-hours"
    assert said in study.profsweep("run", "-n")
    output = study.profsweep("run")
    assert output.index(said) < output.index("default_none started")
    assert "a step before the edit of lib/speed.py" in output
    (point,) = profsweep.compare(study.results / "before", study.results).points
    assert (point.base_ms, point.verdict) == (pytest.approx(before, rel=0.05), "faster")

    with without_snakemake():
        assert profsweep.run(study.folder, quiet=True).edits
        assert not profsweep.run(study.folder, rerun="*", quiet=True).edits
    assert not (study.results / "before").exists()
