"""Small helpers for tests that start servers and processes."""

import socket
import time
from functools import cache
from itertools import cycle, islice

import psutil

_BLOCK = 100


def wait_for(condition, what, seconds=180):
    """Return the first true result of `condition()`. It may start a process, so a long wait asks less often."""
    deadline, pause = time.monotonic() + seconds, 0.1
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
        pause = min(pause * 1.05, 0.5)
    return result


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def free_ports(count):
    """A server may bind them only seconds later, so they are ports that nobody else is given meanwhile."""
    _, ports = _own_ports()
    return list(islice(filter(_is_free, ports), count))


@cache
def _own_ports():
    """A block below the ports that Linux and profsweep hand out. This process claims it by keeping its first open."""
    claim = next(filter(None, map(_listen_at, range(10000, 15000, _BLOCK))))
    first = claim.getsockname()[1]
    return claim, cycle(range(first + 1, first + _BLOCK))


def _is_free(port):
    if server := _listen_at(port):
        server.close()
    return bool(server)


def _listen_at(port):
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError:
        return None
