import os
import textwrap

import pytest

import profsweep
from tests.rig.modules import without_modules


@pytest.fixture
def examine(tmp_path, monkeypatch):
    """Checks a study in the current folder, and gives the rows that are not `ok` unless told `every`."""
    for name in set(os.environ) - set(without_modules(os.environ)):
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "train.py").write_text("open('started', 'w')")

    def examine(config, every=False, **options):
        (tmp_path / "config.yaml").write_text(textwrap.dedent(config))
        rows = profsweep.doctor(**{"slurm": False, "quiet": True} | options).to_dict("records")
        assert all(row["remedy"] for row in rows if row["status"] != "ok")
        assert not [*tmp_path.glob("started"), *tmp_path.glob("results"), *tmp_path.glob(".profsweep*")]
        return [row for row in rows if every or (row["status"] != "ok" and row["check"] != "shared folder")]

    return examine
