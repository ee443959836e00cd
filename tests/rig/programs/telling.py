"""Writes into $SEEN what its process was given. Under a capture it then makes steps, with no framework to import."""

import json
import os
import sys
import tempfile
import time

seen = {"argv": sys.argv[1:], "folder": os.getcwd(), "cpus": sorted(os.sched_getaffinity(0)), "env": dict(os.environ)}
with tempfile.NamedTemporaryFile("w", dir=os.environ["SEEN"], delete=False) as file:
    json.dump(seen, file)
os.rename(file.name, f"{file.name}.json")  # a rank may be killed before it has written all
while hasattr(sys, "profsweep_step"):
    time.sleep(0.05)
    sys.profsweep_step()
