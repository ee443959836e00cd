"""The real nsys, which loses its background process as it starts. By itself it does so only now and then."""

import sys
from pathlib import Path


def failing_at_first(folder, nsys, times):
    """Each rank's first starts fail. Returns the setting that chooses this nsys."""
    code = Path(__file__).with_name("programs").joinpath("unsteady_nsys.py").read_text()
    (folder / "nsys").write_text(f"#!{sys.executable} -I\n{code}\nmain({nsys!r}, {times})\n")
    (folder / "nsys").chmod(0o755)
    return f"option=executable={folder}/nsys"
