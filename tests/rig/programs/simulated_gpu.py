"""A PyTorch loop on a simulated asynchronous GPU, whose time is its own, so that results are exact on a busy machine.

Launching takes no time. Each step queues 5 ms of idleness while data loads, and then 35 ms of work. The argument names
a variation.
"""

import sys
import time
import types

import torch

variation = sys.argv[1] if sys.argv[1:] else ""


class Device:
    queued_ms = 0.0
    done_ms = 0.0
    stream = "training"
    capturing = False
    peak_bytes = 8 << 30
    error = None
    stuck_ms = float("inf")
    """Work from here on waits for a rank that never comes."""

    @classmethod
    def synchronize(cls, device=None):
        print("synchronised at", cls.queued_ms)
        time.sleep(600 * (cls.queued_ms > cls.stuck_ms))
        cls.done_ms = cls.queued_ms


class Event:
    def __init__(self, enable_timing=False):
        assert enable_timing

    def record(self, stream=None):
        assert not Device.capturing, "the graph has been given an event"
        if Device.error:
            raise RuntimeError(Device.error)
        # Another stream has nothing to do.
        self.ms = Device.queued_ms if stream == Device.stream else 0

    def query(self):
        return self.ms <= (Device.stuck_ms if variation in ("stuck", "backlog") else Device.done_ms)

    def elapsed_time(self, later):
        if not later.query():
            raise RuntimeError("CUDA error: device not ready")
        return later.ms - self.ms


class Data(torch.utils.data.IterableDataset):
    def __iter__(self):
        while True:
            Device.queued_ms += 5
            yield torch.ones(1)


class Model(torch.nn.Linear):
    def forward(self, inputs):
        Device.queued_ms += 35 * (not Device.capturing)
        return super().forward(inputs)


def replay(graph):
    Device.queued_ms += 35


def step(inputs):
    model(inputs).backward()
    optimizer.step()


model = Model(1, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
properties = types.SimpleNamespace(name="Simulated GPU", uuid="bbbb", total_memory=16 << 30)
vars(torch.cuda).update(
    is_initialized=lambda: True,
    current_device=lambda: 0,
    current_stream=lambda device=None: Device.stream,
    synchronize=Device.synchronize,
    Event=Event,
    get_device_properties=lambda device: properties,
    max_memory_allocated=lambda device: Device.peak_bytes,
    reset_peak_memory_stats=lambda device: setattr(Device, "peak_bytes", 3 << 30),
    max_memory_reserved=lambda device: 4 << 30,
)
if variation == "second_device":
    vars(torch.cuda).update(
        device_count=lambda: 2,
        memory_reserved=lambda device: device << 30,
        current_stream=lambda device=None: Device.stream if device == 1 else "idle",
    )
if variation == "own_allocator":
    torch.cuda.max_memory_allocated = torch.cuda.max_memory_reserved = lambda device: 1 / 0
if variation == "graph":
    # PyTorch's own class, over this in the place of the one in C++.
    native = torch.cuda.CUDAGraph.__base__
    if not torch.version.cuda:
        native.__new__ = lambda kind, *_: object.__new__(kind)
    native.__init__ = lambda *_, **__: None
    native.capture_begin = lambda *_, **__: setattr(Device, "capturing", True)
    native.capture_end = native.capture_end_pre = lambda _: setattr(Device, "capturing", False)
    native.replay, native._has_graph_exec = replay, True
    torch.cuda.CUDAGraph._get_rng_state_buffers = lambda _: []
    Device.stream = "warm-up"
    for _ in range(3):
        step(torch.ones(1))
    graph = torch.cuda.CUDAGraph.__new__(torch.cuda.CUDAGraph)
    graph.__init__()
    graph.capture_begin()
    step(torch.ones(1))
    vars(torch.cuda.CUDAGraph).get("capture_end_pre", torch.cuda.CUDAGraph.capture_end)(graph)
    Device.stream = "training"
    for _ in torch.utils.data.DataLoader(Data()):
        graph.replay()

for number, inputs in enumerate(torch.utils.data.DataLoader(Data())):
    step(inputs)
    if number == 8 and variation.startswith("assert"):
        Device.error = "CUDA error: device-side assert triggered\nCompile with `TORCH_USE_CUDA_DSA`"
        if variation == "assert_raised":
            raise RuntimeError(Device.error)
    if number == 0 and variation == "tries_algorithms":
        Device.peak_bytes = 6 << 30
    if variation == "tries_algorithms" and number == 60:
        break
    if variation == "runs_behind":  # the device keeps up by itself, three steps later
        Device.done_ms = Device.queued_ms - 120
        time.sleep(0.015)
        if number == 199:
            break
    if number == 8 and variation == "own_reset":
        Device.peak_bytes = 5 << 30
        torch.cuda.reset_peak_memory_stats(0)
    if number == 8 and variation == "backlog":
        Device.stuck_ms = Device.queued_ms
    if number == 10 and variation == "backlog":
        time.sleep(600)
    if number == 8 and variation == "stuck":
        Device.stuck_ms = Device.queued_ms
    if number == 10 and variation == "stuck":
        raise RuntimeError("the other rank has gone")
