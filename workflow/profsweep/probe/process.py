"""What kind of process the probe finds itself in."""

from __future__ import annotations

import os
import sys

from . import places


def launchers_rank_and_world() -> tuple[int, int]:
    rank, world = os.environ.get("RANK", ""), os.environ.get("WORLD_SIZE", "")
    return int(rank) if rank.isdigit() else 0, int(world) if world.isdigit() else 1


def is_loader_worker() -> bool:
    worker_info = getattr(sys.modules.get("torch.utils.data"), "get_worker_info", None)
    return worker_info is not None and worker_info() is not None


def is_multiprocessing_child() -> bool:
    process = sys.modules.get("multiprocessing.process")
    return process is not None and process.parent_process() is not None


def is_importing() -> bool:
    """Then a framework may be half loaded, and must not be asked anything."""
    return any(frame.f_code.co_filename.startswith("<frozen importlib") for frame in places.frames())
