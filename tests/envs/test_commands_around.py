import pytest

from tests.rig.studies import SMALL, Study

pytestmark = pytest.mark.slow


def test_a_recipes_after_commands_run_whatever_fails_and_a_failed_before_stops_the_program(tmp_path):
    config = f"site: mine\ncommand: python work.py --fail-if {{{{ fails }}}}\n{SMALL}"
    config += "sweep: {fails: [before, program]}\nbefore: ['test {{ fails }} != before']\nenv: {LOG: '{{ fails }}.log'}"
    study = Study(tmp_path, config)
    (tmp_path / "program").touch()
    (tmp_path / "sites").mkdir()
    (tmp_path / "sites/mine.yaml").write_text("version: 1\nbefore: echo pause >>$LOG\nafter: echo resume >>$LOG")
    study.call("profsweep", "run", expect=1)

    rows = study.rows()
    assert "command before the capture failed: test before != before" in rows["fails-before_none"]["error"]
    assert "the data set is missing" in rows["fails-program_none"]["error"]
    assert [start["argv"] for start in study.starts()] == [["--fail-if", "program"]]
    assert [(tmp_path / f"{name}.log").read_text() for name in ("before", "program")] == ["pause\nresume\n"] * 2
