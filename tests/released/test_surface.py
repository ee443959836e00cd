import inspect
from pathlib import Path

import profsweep
from tests.released.surface import surface

# The classes behind run.json and study.json are private, though the lists have their members.
RELEASED = {
    line
    for file in Path(__file__).parent.glob("v*/surface.txt")
    for line in file.read_text().splitlines()
    if not line.startswith(("member RunRecord.", "member StudyRecord."))
}


def test_every_released_name_is_still_there():
    assert sorted(RELEASED - surface()) == []


def test_no_released_function_needs_a_new_argument():
    for name in profsweep.__all__:
        if f"name {name}" in RELEASED and inspect.isfunction(function := getattr(profsweep, name)):
            for place, given in enumerate(inspect.signature(function).parameters.values()):
                assert given.default is not given.empty or f"argument {name} {place}" in RELEASED, given
