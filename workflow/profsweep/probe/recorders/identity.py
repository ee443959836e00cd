"""Which rank this process is, by its own account, and what it runs on."""

from __future__ import annotations

import os
import sys
import zlib

from .. import places, process
from ..frameworks.in_use import is_torch, jax_is_running, other_framework
from ..job import SCRIPT
from ..parts import Probe
from ..protocol import notice

_FRAMEWORKS = ("torch", "lightning", "pytorch_lightning", "transformers", "accelerate", "tensorflow", "keras", "jax")


def attach(probe: Probe) -> None:
    events, link = probe.events, probe.link

    def identify() -> None:
        rank, world = rank_and_world()
        copies = process.launchers_rank_and_world()[1]
        # The user's own job has these copies, so they are profiled as they are.
        if probe.job.launcher == SCRIPT and events.count and world == 1 < copies:
            world = copies
            link.warn(notice("copies_not_joined", copies=copies))
        # With no step yet, a program may not have joined its group either.
        link.record.update(rank=rank, world=world if events.count else None, versions=versions())
        link.record["program"] = program()
        link.facts["framework"] = "torch" if is_torch(events) else other_framework()

    def learn_world(whole: bool) -> None:
        if events.count:
            events.step_ended.forget(learn_world)
            if link.record["world"] is None:
                identify()
                link.save()

    events.identifying.listen(identify)
    events.step_ended.listen(learn_world)


def rank_and_world() -> tuple[int, int]:
    """The world is the group that the program really joined: four copies that ignore each other each say 1."""
    rank, world = process.launchers_rank_and_world()
    modules = sys.modules
    distributed = modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    for name in ("horovod.torch", "horovod.tensorflow"):
        if name in modules and modules[name].is_initialized():
            return modules[name].rank(), modules[name].size()
    if "popdist" in modules and modules["popdist"].isPopdistEnvSet():
        return modules["popdist"].getInstanceIndex(), modules["popdist"].getNumInstances()
    mpi = modules.get("mpi4py.MPI")
    if mpi and mpi.Is_initialized() and not mpi.Is_finalized():
        return mpi.COMM_WORLD.Get_rank(), mpi.COMM_WORLD.Get_size()
    if jax_is_running() and modules["jax"].process_count() > 1:
        return modules["jax"].process_index(), modules["jax"].process_count()
    # TensorFlow and unknown frameworks cannot be asked, so the launcher's word stands.
    can_tell = ("torch" in modules or jax_is_running()) and "tensorflow" not in modules
    return rank, 1 if can_tell else world


def program() -> tuple[str, str]:
    """Its file, and a digest of its arguments, which may hold a credential. A prediction is found again by these."""
    file, *arguments = sys.argv or [""]
    return os.path.realpath(places.full_path(str(file))), f"{zlib.crc32(ascii(arguments).encode()):08x}"


def versions() -> dict[str, str]:
    found = {name: getattr(sys.modules.get(name), "__version__", None) for name in _FRAMEWORKS}
    build = getattr(sys.modules.get("torch"), "version", None)
    found.update(python=sys.version.split()[0], cuda=getattr(build, "cuda", None), hip=getattr(build, "hip", None))
    return {name: str(version) for name, version in found.items() if version}
