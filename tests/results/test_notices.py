import ast
import json
import pickle
import re
from pathlib import Path
from string import Formatter

import numpy as np
import pytest
import yaml

import profsweep
from profsweep.results import notices
from profsweep.results.notices import entries, from_json, notice, placed, to_json
from tests.rig.notices import told

PACKAGE = Path(profsweep.__file__).parent
CAUSES = yaml.safe_load((PACKAGE / "results/causes.yaml").read_text())


def braces(entry):
    """The name and the format in each pair."""
    return [(name, spec) for text in entry.values() for _, name, spec, _ in Formatter().parse(text) if name]


@pytest.fixture(scope="module")
def uses():
    """The place, id and names of figures of each notice that the package makes. The names are None after a `**`."""
    found = [("causes.yaml", cause["notice"], set()) for cause in CAUSES if "notice" in cause]
    for file in PACKAGE.rglob("*.py"):
        source = file.read_text()
        found += [(file.name, f"lost_{name}", {"cause"}) for name in re.findall(r'\bfeature\("(\w+)"\)', source)]
        for node in ast.walk(ast.parse(source)) if "notice(" in source else ():
            is_notice = isinstance(node, ast.Call) and ast.unparse(node.func).rpartition(".")[2] == "notice"
            if is_notice and node.args and isinstance(node.args[0], ast.Constant):
                names = {keyword.arg for keyword in node.keywords}
                place = f"{file.relative_to(PACKAGE)}:{node.lineno}"
                found.append((place, node.args[0].value, None if None in names else names))
    return found


def test_every_notice_in_the_package_has_an_entry_whose_braces_its_figures_fill(uses):
    assert [(place, id) for place, id, _ in uses if id not in entries()] == []
    unfilled = [
        (place, name)
        for place, id, names in uses
        for name, _ in braces(entries()[id])
        if names is not None and name not in names
    ]
    assert unfilled == []


def test_no_entry_is_unused(uses):
    assert set(entries()) - {id for _, id, _ in uses} == set()


def test_the_causes_that_leave_a_warning_are_those_with_a_notice():
    for cause in CAUSES:
        assert ("notice" in cause) == (cause.get("captured") in ("warns", "partial")), cause["match"]


def test_no_id_has_two_entries():
    document = yaml.compose(Path(notices.__file__).with_suffix(".yaml").read_text())
    assert [key.value for key, _ in document.value] == list(entries())


def test_every_entry_has_a_text_and_only_formats_that_exist():
    for id, entry in entries().items():
        assert set(entry) in ({"text"}, {"text", "remedy"}), id
        assert "remedy" not in entry or entry["text"].endswith("."), f"the remedy of {id} would run on from its text"
        lists = {name for name, spec in braces(entry) if spec.startswith(("joined", "listed", "numbered"))}
        assert notice(id, **{name: [1, 2] if name in lists else 2 for name, _ in braces(entry)})


@pytest.mark.parametrize(
    ("spec", "value", "text"),
    [
        ("count GPU event", 1, "1 GPU event"),
        ("count step", 1200, "1,200 steps"),
        ("milliseconds", 12_000, "12.0 s"),
        ("clause", ValueError("It is {cut}."), "It is {cut}"),
        ("numbered line", [3], "line 3"),
        ("numbered line", [3, 7], "lines 3, 7"),
        ("joined", list("abcde"), "a, b, c, d, e"),
        ("listed", list("abcde"), "a, b, c, d and 1 more"),
        ("listed 1", list("abc"), "a and 2 more"),
        ("listed 2 ;", list("abc"), "a; b and 1 more"),
        (".1f", np.float32(0.25), "0.2"),
    ],
)
def test_a_figure_is_written_in_its_format(monkeypatch, spec, value, text):
    monkeypatch.setitem(entries(), "made", {"text": f"{{value:{spec}}}"})
    assert notice("made", value=value) == text


def test_a_place_goes_in_front_and_the_remedy_last(monkeypatch):
    monkeypatch.setitem(entries(), "made", {"text": "No {name}. None.", "remedy": "Add {name}. Then rerun."})
    made = placed(notice("made", name="x"), "config.yaml:3")

    assert made == "config.yaml:3: No x. None. Add x. Then rerun."
    assert (made.problem, made.remedy) == ("config.yaml:3: No x. None.", "Add x. Then rerun.")


def test_a_notice_keeps_its_id_and_figures_in_json_and_between_processes():
    made = notice("dlprof_damaged_rows", rows=np.int64(2), file=Path("a.csv"))
    copies = [*from_json(json.loads(json.dumps(to_json([made])))), pickle.loads(pickle.dumps(made))]

    assert copies == [made, made]
    assert told(copies) == 2 * [("dlprof_damaged_rows", {"rows": 2, "file": "a.csv"})]


def test_a_stored_notice_outlives_its_entry_and_one_from_a_job_gets_its_text():
    dropped, from_job = from_json(
        [{"id": "dropped", "figures": {}, "text": "Old words."}, {"id": "lost_timestamps", "figures": {"events": 2}}]
    )
    assert (dropped, from_job) == ("Old words.", notice("lost_timestamps", events=2))
