import pytest

import profsweep
from tests.rig.studies import SMALL, Study

pytestmark = pytest.mark.slow

SWEEP = SMALL + "command: python work.py --ms {{ ms }}\nsweep: {ms: [20, 2]}\n"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    study = Study(tmp_path_factory.mktemp("stale") / "study", SWEEP)
    profsweep.run(study.folder, quiet=True)
    return study


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("steps.csv", lambda path: path.unlink()),
        ("steps.csv", lambda path: path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[:2]))),
        ("ranks.csv", lambda path: path.write_text("")),
        ("analysis.json", lambda path: path.write_text("{")),
    ],
)
def test_a_missing_or_damaged_table_is_made_again_without_a_capture(study, name, damage):
    path = study.results / "runs/ms-2_none" / name
    whole = path.read_bytes()
    damage(path)
    assert list(profsweep.plan(study.folder)["needs"]) == ["nothing", "analyse"]
    with pytest.raises(profsweep.ProfsweepError, match=f"{name} is (missing|damaged)"):
        profsweep.compare(study.results / "runs/ms-20_none", path.parent)
    assert profsweep.run(study.folder, quiet=True).answer[0].startswith("ms=2 is fastest")
    assert (path.read_bytes(), len(study.starts())) == (whole, 2)


def test_a_run_under_another_label_gets_its_tables_back_with_its_own_options(tmp_path):
    study = Study(tmp_path, SWEEP.replace("20, ", ""))
    profsweep.run(study.folder, label="old", settings={"analysis": {"iter_start": 2}}, quiet=True)
    (study.results / "runs/old--ms-2_none/analysis.json").unlink()
    summary = profsweep.run(study.folder, quiet=True).summary
    assert summary[["run", "steps"]].values.tolist() == [["old--ms-2_none", 1], ["ms-2_none", 3]]
    assert len(study.starts()) == 2


def test_a_setting_of_the_analysis_counts_once_the_users_own_template_reads_it(tmp_path):
    study = Study(tmp_path, SWEEP.replace("20, ", "") + "samples_per_step: 4")
    (tmp_path / "templates/profilers").mkdir(parents=True)
    (tmp_path / "templates/setup.sh.j2").write_text("export BATCH={{ config.samples_per_step }}\n")
    profsweep.run(study.folder, quiet=True)
    (tmp_path / "templates/profilers/nsys.sh.j2").write_text("not used by this study")
    assert list(profsweep.plan(study.folder)["needs"]) == ["nothing"]
    assert list(profsweep.plan(study.folder, settings={"samples_per_step": 8})["needs"]) == ["capture"]


def test_a_template_that_is_imported_at_second_hand_and_the_order_of_variables_count_for_every_run(tmp_path):
    study = Study(tmp_path, SWEEP + "env: {A: '{{ environ.B }}', B: '1'}")
    (tmp_path / "templates").mkdir()
    (tmp_path / "templates/setup.sh.j2").write_text('{% import "outer.j2" as outer %}echo {{ outer.word }}\n')
    (tmp_path / "templates/outer.j2").write_text('{% import "inner.j2" as inner %}{% set word = inner.word %}')
    (tmp_path / "templates/inner.j2").write_text("{% set word = 1 %}")
    profsweep.run(study.folder, quiet=True)
    study.configure(SWEEP + "env: {B: '1', A: '{{ environ.B }}'}")
    assert list(profsweep.plan(study.folder)["needs"]) == ["capture"] * 2
    study.configure(SWEEP + "env: {A: '{{ environ.B }}', B: '1'}")
    (tmp_path / "templates/inner.j2").write_text("{% set word = 2 %}")
    assert list(profsweep.plan(study.folder)["needs"]) == ["capture"] * 2


def test_an_analysis_that_failed_under_another_label_is_left_alone(tmp_path):
    study = Study(tmp_path, SWEEP.replace("20, ", ""))
    study.call("profsweep", "run", "--label", "old", "--set", "analysis.key_node=absent", expect=1)
    study.snakemake("local")
    assert study.statuses() == {"old--ms-2_none": "failed", "ms-2_none": "ok"}
