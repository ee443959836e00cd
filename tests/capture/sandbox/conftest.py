import shutil
import tempfile
from pathlib import Path

import pytest

from tests.rig.sandbox import Sandboxed


@pytest.fixture
def box(tmp_path):
    return Sandboxed(tmp_path)


@pytest.fixture
def far_box(tmp_path):
    """Its layer is on another file system than its study."""
    out = Path(tempfile.mkdtemp(dir="/dev/shm"))
    yield Sandboxed(tmp_path, out)
    shutil.rmtree(out)
