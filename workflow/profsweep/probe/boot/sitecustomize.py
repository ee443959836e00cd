"""Starts the probe in each Python that has this folder on PYTHONPATH, then runs the sitecustomize that it hides.

Any Python may load this file, even 2.7, so it keeps to old syntax.
"""

import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_NAME = "_profsweep_probe"


def _start_probe():
    # type: () -> None
    import importlib.util

    package = os.path.join(os.path.dirname(_HERE), "__init__.py")
    spec = importlib.util.spec_from_file_location(_NAME, package)
    assert spec and spec.loader
    sys.modules[_NAME] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[_NAME])
    importlib.import_module(_NAME + ".start").start()


def _take_off_variable():
    # type: () -> None
    """In a watched job, a preloaded library has put this folder there, and does so for each Python."""
    others = [entry for entry in os.environ.pop("PYTHONPATH", _HERE).split(os.pathsep) if entry != _HERE]
    if others:
        os.environ["PYTHONPATH"] = os.pathsep.join(others)


def _run_hidden_sitecustomize():
    # type: () -> None
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


if __name__ == "sitecustomize":
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
    if "PROFSWEEP_WATCH" in os.environ:
        _take_off_variable()
    try:
        if tuple(sys.version_info) < (3, 8):
            raise RuntimeError("it needs Python 3.8 or later")
        _start_probe()
    except Exception as error:
        if "PROFSWEEP_WATCH" not in os.environ:  # a watched job's output is its own
            sys.stderr.write("profsweep: the probe could not start in " + sys.executable + ": " + str(error) + "\n")
    _run_hidden_sitecustomize()
