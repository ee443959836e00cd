"""What differs between the working tree and a revision, and how a run is shown the revision."""

import os

import pytest

from profsweep import ProfsweepError
from profsweep.trials.edition import Edition, Version
from profsweep.verify.revision import differences
from tests.rig.git import commit, git
from tests.rig.sandbox import tree


def test_only_tracked_files_that_really_differ_are_listed_and_nothing_is_written(tmp_path):
    (folder := tmp_path / "study").mkdir()
    for name in ("edited", "removed", "touched", "../above", "run me"):
        (folder / name).write_text("old\n")
    (folder / "run me").chmod(0o755)
    (folder / "link").symlink_to("edited")
    commit(tmp_path)
    for name in ("edited", "added", "untracked", "../above"):
        (folder / name).write_text("new\n")
    git(folder, "add", "added")
    for name in ("removed", "link"):
        (folder / name).unlink()
    (folder / "run me").chmod(0o644)
    os.utime(folder / "touched", (1, 1))
    before, old = tree(tmp_path), Version(b"old\n")

    assert differences(folder, "HEAD") == {
        tmp_path / "above": old,
        folder / "added": None,
        folder / "edited": old,
        folder / "link": Version(b"edited", is_link=True),
        folder / "removed": old,
        folder / "run me": Version(b"old\n", 0o755),
    }
    assert tree(tmp_path) == before


@pytest.mark.parametrize("against", ["nowhere", "--output=made"])
def test_no_repository_and_an_unknown_revision_are_named(tmp_path, against):
    with pytest.raises(ProfsweepError, match="is in no git repository"):
        differences(tmp_path, "HEAD")
    (tmp_path / "file").touch()
    commit(tmp_path)
    with pytest.raises(ProfsweepError, match=f"does not know a revision `{against}`"):
        differences(tmp_path, against)


def test_a_file_that_the_job_may_write_for_real_is_not_laid_over(tmp_path):
    (file := tmp_path / "study" / "code" / "train.py").parent.mkdir(parents=True)
    file.write_text("real")
    (attempt := tmp_path / "study" / "attempt").mkdir()

    with pytest.raises(ProfsweepError, match=r"train.py is in `capture.writable`"):
        Edition({file: Version(b"other")}).lay_over(tmp_path / "study", attempt, ["--writable=code"])
    assert file.read_text() == "real"
