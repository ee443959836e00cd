"""Once it has skipped ahead, a program believes that it has trained for longer than it has. It may then upload its
model, or announce it. No sandbox can take that back, so the program is held before it contacts anything.
"""

from __future__ import annotations

import os

from . import places, protocol
from .hooks import Call, Hook
from .imports import after_import
from .parts import Probe


def hold_before_contact(probe: Probe) -> None:
    import socket
    import subprocess  # noqa: F401

    feature, rank = probe.hooks.feature("servers"), os.getpid()

    def hold(*_: object) -> None:
        if os.getpid() == rank and not probe.events.is_loading():  # a loader may stream its data
            probe.link.record["left_off"] = protocol.REACHED_OUT
            probe.link.hold()

    def connect(call: Call) -> None:
        if call.args[0].family in (socket.AF_INET, socket.AF_INET6):
            hold()

    def send(call: Call) -> None:
        """W&B goes on talking to its own process on this node, which is offline."""
        is_wandbs = any(frame.f_globals.get("__name__", "").startswith("wandb.") for frame in places.frames())
        if not (is_wandbs and probe.job.capture.offline):
            connect(call)

    def start_program(call: Call) -> None:
        """The user's own may be `rsync` or `aws`. A framework's is a compiler."""
        if places.is_called_by_user():
            hold()

    feature.when_lost.append(hold)
    feature.install(
        *(Hook(f"socket:socket.{name}", connect) for name in ("connect", "connect_ex")),
        *(Hook(f"socket:socket.{name}", send) for name in ("send", "sendall")),
        *(Hook(name, start_program) for name in ("subprocess:Popen.__init__", "os:system")),
    )
    after_import("ssl", lambda _: feature.install(Hook("ssl:SSLSocket.send", hold)))
