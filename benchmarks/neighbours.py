"""Other people's jobs on a shared node: processes that compute and rest in turn, for random times."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

NEIGHBOUR = """
import random, sys, time, numpy
chance, block = random.Random(sys.argv[1]), numpy.ones(4_000_000)
while True:
    until = time.monotonic() + chance.uniform(2, 60)
    while time.monotonic() < until:
        block *= 1.0
    time.sleep(chance.uniform(2, 40))
"""


@contextmanager
def busy_neighbours(count: int = 3) -> Iterator[None]:
    started = [subprocess.Popen([sys.executable, "-c", NEIGHBOUR, str(seed)]) for seed in range(count)]
    try:
        yield
    finally:
        for neighbour in started:
            neighbour.kill()
            neighbour.wait()
