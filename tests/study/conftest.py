import textwrap

import pytest

from profsweep.study import plan
from profsweep.study.settings import config


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Writes a file of a study that is the current folder, out of reach of this machine's own recipes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "home"))
    for name in ("PROFSWEEP_PATH", "PROFSWEEP_SITE"):
        monkeypatch.delenv(name, raising=False)

    def write(name, content):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else textwrap.dedent(content).encode())

    return write


@pytest.fixture
def planned(tmp_path, write):
    def planned(text, *assignments, label=""):
        write("config.yaml", text)
        study = config.load(tmp_path, tmp_path / "config.yaml", config.parse_assignments(assignments))
        return plan.make(study, tmp_path / "results", label)

    return planned
