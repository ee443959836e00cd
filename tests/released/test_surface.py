import inspect
import json
from pathlib import Path

import pytest

import profsweep
from profsweep.results.record import RunRecord
from profsweep.study import plan
from profsweep.study.settings import config
from tests.released.surface import surface

HERE = Path(__file__).parent
RELEASED = set((HERE / "v0_1_0/surface.txt").read_text().splitlines())


def test_every_released_name_is_still_there():
    assert sorted(RELEASED - surface()) == []


def test_no_released_function_needs_a_new_argument():
    for name in profsweep.__all__:
        if f"name {name}" in RELEASED and inspect.isfunction(function := getattr(profsweep, name)):
            for place, given in enumerate(inspect.signature(function).parameters.values()):
                assert given.default is not given.empty or f"argument {name} {place}" in RELEASED, given


@pytest.mark.parametrize("file", sorted(HERE.glob("v0_1_0/configs/*.yaml")), ids=lambda file: file.stem)
def test_the_captures_of_every_kind_of_study_are_still_recognised(file, tmp_path, monkeypatch):
    monkeypatch.setattr("sys.executable", "/opt/profsweep/bin/python")
    released = json.loads((HERE / "v0_1_0/capture_keys.json").read_text())[file.stem]
    for run in released:
        RunRecord(run, "", "").save(tmp_path / "runs" / run)
    runs = plan.make(config.load(file.parent, file), tmp_path).runs
    assert {run.name: run.first_release_key for run in runs} == released
    later = json.loads((HERE / "settings_keys.json").read_text())[file.stem]
    assert {run.name: run.record.settings_key for run in runs} == later
