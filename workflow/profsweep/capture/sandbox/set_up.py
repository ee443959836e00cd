"""Runs job.sh's own lines in the sandbox, and then the supervisor outside it.

The supervisor must be outside: the site's `before` and `after` lines write for real, and behind the fence no container
could start. But it needs all that the set-up has done to its shell. So job.sh runs again below `run`, and at its last
line `hand_back` passes the command, the variables, the folder, the limits and the umask up to `run`, which goes on.
"""

from __future__ import annotations

import fcntl
import json
import os
import resource
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any, NoReturn

from profsweep.capture import processes
from profsweep.capture.sandbox import library, rules
from profsweep.capture.sandbox.entry import Sandbox
from profsweep.probe.protocol import SET_UP_VARIABLE, STUDY_VARIABLE, is_in_sandbox

# Above the numbers that scripts choose for themselves.
_DESCRIPTOR = 200
_LIMITS = sorted({getattr(resource, name) for name in dir(resource) if name.startswith("RLIMIT_")})


def run(out: Path, writable: list[str], use_fence: bool, command: list[str]) -> int:
    """Returns only if the script has ended without handing anything back."""
    study = os.environ.get(STUDY_VARIABLE) or os.getcwd()
    # A variable that the set-up itself sets is not known yet.
    sandbox = Sandbox(out, study, filter(None, map(rules.expand, writable)), use_fence)
    # The variables may hold credentials, so they pass through a file without a name.
    with tempfile.TemporaryFile("w+", dir=out) as channel:
        fd = fcntl.fcntl(channel, fcntl.F_DUPFD, _DESCRIPTOR)
        told = {SET_UP_VARIABLE: str(fd), STUDY_VARIABLE: study, "PROFSWEEP_OUT": str(out)}
        status = sandbox.run(command, {**os.environ, **told})
        os.close(fd)
        channel.seek(0)
        handed = channel.read()
    if handed and not status:
        _go_on(json.loads(handed))
    processes.kill_descendants()
    return status


def _go_on(state: dict[str, Any]) -> NoReturn:
    os.chdir(state["folder"])
    os.umask(state["umask"])
    for limit, values in zip(_LIMITS, state["limits"]):
        with suppress(ValueError):
            resource.setrlimit(limit, values)
    os.execvpe(state["command"][0], state["command"], library.without_library(state["variables"]))


def hand_back(command: list[str]) -> int:
    if not is_in_sandbox():
        raise library.cannot_start("job.sh's shell did not load its library")
    variables = dict(os.environ)
    state = {
        "command": command,
        "variables": variables,
        "folder": os.readlink("/proc/self/cwd"),  # which may be in the layer
        "umask": os.umask(0),
        "limits": [resource.getrlimit(limit) for limit in _LIMITS],
    }
    with open(int(variables.pop(SET_UP_VARIABLE)), "w") as channel:
        json.dump(state, channel)
    return 0
