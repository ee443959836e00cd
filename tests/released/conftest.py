import shutil

import pytest

from profsweep import paths
from profsweep.study.settings import schema


@pytest.fixture
def next_release(tmp_path, monkeypatch):
    """Today's code with other job templates and other defaults."""
    templates = shutil.copytree(paths.TEMPLATES, tmp_path / "next", ignore=shutil.ignore_patterns("report"))
    for name in ("job.sh.j2", "env.sh.j2", "launch.sh.j2"):
        (templates / name).write_text((templates / name).read_text() + f"\necho 'new in {name}'\n")
    monkeypatch.setattr(paths, "TEMPLATES", templates)
    keys = schema.config_schema()["properties"]
    monkeypatch.setitem(keys["torch"]["properties"]["with_flops"], "default", True)
    monkeypatch.setitem(keys["nsys"]["properties"]["sample"], "default", "cpu")
    monkeypatch.setitem(keys["resources"]["properties"]["cpus"], "default", 16)
