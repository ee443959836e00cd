"""For tests/rig/nsys.py. A failing start leaves behind all that a real crash does."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path


def main(nsys, times):
    session = [word for word in sys.argv if word.startswith("--session-new")]
    starts = Path(os.environ["TMPDIR"]).with_name("starts")
    earlier = int(starts.read_text()) if starts.exists() else 0
    if not session or earlier >= times:
        os.execv(nsys, [nsys, *sys.argv[1:]])
    starts.write_text(str(earlier + 1))

    quiet = subprocess.DEVNULL
    real = subprocess.Popen([nsys, "profile", "--sample=none", *session, "sleep", "600"], stdout=quiet, stderr=quiet)
    while not (agents := list(Path(os.environ["TMPDIR"]).glob("nvidia/*/NSys-agent-instance-*"))):
        if real.poll() is not None:
            sys.exit("End of file")
        time.sleep(0.01)
    os.kill(int(agents[0].name.split("-")[3]), signal.SIGKILL)
    sys.exit("End of file")
