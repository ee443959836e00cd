"""A process's connection to the recorder of its node. The first that finds none starts it."""

from __future__ import annotations

import json
import os
import socket
import struct
import sys
import zlib
from contextlib import suppress
from typing import Any

from .protocol import job_name, read_order

_CAPTURE = os.path.join(os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__)))), "capture")
_WAITING_PROCESSES = 1024


def peer_of(connection: socket.socket) -> int:
    """The id of the process at the other end. Anyone on the node can reach such a socket, or take its name."""
    pid, user, _ = struct.unpack("iII", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
    if user != os.geteuid():
        raise PermissionError("the socket is another user's")
    return int(pid)


class Connection:
    """Nothing here waits for the recorder, except `finish`."""

    def __init__(self, may_start_recorder: bool) -> None:
        order = read_order()
        key = ascii((order.out, job_name(order), os.environ.get("SLURMD_NODENAME")))
        address = f"\0profsweep-{os.geteuid()}-{zlib.crc32(key.encode()):08x}"
        if may_start_recorder:
            _start_recorder(address, order.out)
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        try:
            self._socket.setblocking(False)
            self._socket.connect(address)
            peer_of(self._socket)
        except OSError:
            self.close()
            raise

    def send(self, message: dict[str, Any]) -> None:
        """Raises BlockingIOError while the recorder hangs. A program may have given SIGPIPE its deadly default."""
        self._socket.send(json.dumps(message).encode(), socket.MSG_NOSIGNAL)

    def finish(self, seconds: float) -> None:
        """The recorder hangs up once it has written. Slurm kills it as soon as the ranks have ended."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_WR)
            self._socket.settimeout(seconds)
            self._socket.recv(1)
        self.close()

    def close(self) -> None:
        self._socket.close()


def _start_recorder(address: str, out: str) -> None:
    """Unless the node has one. Its input is the listening socket. It forks at once, and so is no child of ours."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        try:
            listener.bind(address)
        except OSError:
            return
        listener.listen(_WAITING_PROCESSES)
        if not os.path.samefile("/proc/self/exe", sys.executable):
            raise RuntimeError("the program only embeds Python")
        files: list[tuple[Any, ...]] = [(os.POSIX_SPAWN_DUP2, listener.fileno(), 0)]
        files += [(os.POSIX_SPAWN_OPEN, number, os.devnull, os.O_WRONLY, 0) for number in (1, 2)]
        command = [sys.executable, "-I", "-S", _CAPTURE, "record", out]
        # Unlike a fork, this copies none of the training's memory, and runs none of its handlers.
        child = os.posix_spawn(sys.executable, command, os.environ, file_actions=files)
    with suppress(ChildProcessError):  # the program may wait for any child
        os.waitpid(child, 0)
