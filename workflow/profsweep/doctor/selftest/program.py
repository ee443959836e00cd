"""Trainings whose figures are known. The argument names one. Without a GPU, the host sleeps in its place."""

from __future__ import annotations

import ctypes
import itertools
import json
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from importlib import import_module
from typing import Any

STARTED = time.monotonic()
torch: Any = import_module("torch")
ON_GPU, RANK = torch.cuda.is_available(), int(os.environ.get("RANK", "0"))
DEVICE = torch.device("cuda", RANK % torch.cuda.device_count()) if ON_GPU else torch.device("cpu")
COMPARED_MS = 20
_woke = [0.0]


def say(what: str, value: Any) -> None:
    sys.stdout.write(f"selftest {what} {json.dumps(value)};\n")


def describe() -> dict[str, Any]:
    gpu = torch.cuda.get_device_properties(DEVICE) if ON_GPU else None
    return {
        "gpu": gpu and gpu.name,
        "sm_count": gpu and gpu.multi_processor_count,
        "ampere": gpu and gpu.major >= 8 and not torch.version.hip,
        "scaler": ON_GPU or torch.__version__ >= "2.4",
        "pair": torch.cuda.device_count() != 1,
        "nsys": bool(shutil.which("nsys")),
        "ncu": bool(gpu and gpu.major >= 8 and not torch.version.hip and shutil.which("ncu")),
        "start_s": time.monotonic() - STARTED,
    }


@lru_cache(maxsize=None)
def cycles_per_ms() -> float:
    """By events of our own, once the GPU's clock has had time to rise."""
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    torch.cuda._sleep(10**9)
    start.record()
    torch.cuda._sleep(10**8)
    end.record()
    end.synchronize()
    return float(10**8 / start.elapsed_time(end))


def work(ms: float, step_ms: float = 0) -> None:
    """The host sleeps until the step has its length, so that the rest of the step adds nothing to it."""
    if ON_GPU:
        torch.cuda._sleep(int(ms * cycles_per_ms()))
    else:
        _woke[0] = max(_woke[0] + (step_ms or ms) / 1000, time.monotonic())
        time.sleep(max(_woke[0] - time.monotonic(), 0))


def parts(kind: str = "SGD", **options: Any) -> tuple[Any, Any, Any]:
    model = torch.nn.Linear(8, 8).to(DEVICE)
    return model, getattr(torch.optim, kind)(model.parameters(), lr=1e-3, **options), torch.ones(4, 8, device=DEVICE)


def update(model: Any, optimizer: Any, inputs: Any) -> None:
    optimizer.zero_grad()
    model(inputs).sum().backward()
    optimizer.step()


def train(before_update: Callable[[int], object]) -> None:
    made = parts()
    for step in itertools.count():
        before_update(step)
        update(*made)


def sleep() -> None:
    train(lambda step: work(20))


def turns() -> None:
    train(lambda step: work(COMPARED_MS))


def whole_runs() -> None:
    """It takes most of the GPU's memory, so that no second copy fits."""
    held = torch.empty(torch.cuda.mem_get_info()[0] * 3 // 5, dtype=torch.uint8, device=DEVICE)
    turns()
    del held


def loader() -> None:
    def slow(samples: Any) -> Any:
        start = time.monotonic()
        time.sleep(0.03)
        say("slept", time.monotonic() - start)
        return torch.ones(4, 8)

    model, optimizer, _ = parts()
    for batch in torch.utils.data.DataLoader(range(10**6), collate_fn=slow):
        work(20, step_ms=50)
        update(model, optimizer, batch.to(DEVICE))
        model.bias[0].item()


def products(kind: Any, tf32: bool) -> None:
    torch.backends.cuda.matmul.allow_tf32 = tf32
    matrix = torch.randn(8192, 8192, device=DEVICE, dtype=kind)
    train(lambda step: [matrix @ matrix for _ in range(4)])


bf16, tf32 = partial(products, torch.bfloat16, False), partial(products, torch.float32, True)
counters = bf16
fp32 = remedy_tf32 = partial(products, torch.float32, False)


def remedies() -> None:
    """It asks for none of them, and says which it finds in force."""
    model = torch.nn.Sequential(torch.nn.Conv2d(8, 8, 3)).to(DEVICE)
    seen: dict[str, bool] = {}
    optimizer = torch.optim.AdamW(model.parameters())
    model[0].register_forward_hook(lambda _, __, output: seen.update(bf16=output.dtype == torch.bfloat16))
    for batch in torch.utils.data.DataLoader(torch.randn(400, 8, 8, 8), 4):
        update(model, optimizer, batch.to(DEVICE))
        seen.update(channels_last=not model[0].weight.is_contiguous(), fused_optimizer=optimizer.defaults["fused"])
        if ON_GPU:
            seen.update(pin_memory=batch.is_pinned(), cudnn_benchmark=torch.backends.cudnn.benchmark)
        say("in_force", seen)


def memory() -> None:
    bytes_ = partial(torch.empty, dtype=torch.uint8, device=DEVICE)
    held = bytes_(1 << 30)
    spare = min(8 << 30, torch.cuda.mem_get_info()[0] // 2)
    train(lambda step: held.zero_() if step else bytes_(spare))


def too_much() -> None:
    torch.empty(1 << 50, dtype=torch.uint8, device=DEVICE)


def counting_compilations(step: Callable[[], None]) -> None:
    while True:
        work(20)
        step()
        say("graphs", torch._dynamo.utils.counters["stats"]["unique_graphs"])


def compiled() -> None:
    counting_compilations(partial(torch.compile(update, backend="aot_eager"), *parts()))


def reduce_overhead() -> None:
    model, optimizer, inputs = parts()
    counting_compilations(partial(update, torch.compile(model, mode="reduce-overhead"), optimizer, inputs))


def graph() -> None:
    made, captured, side = parts(), torch.cuda.CUDAGraph(), torch.cuda.Stream()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        for _ in range(3):
            work(20)
            update(*made)
    torch.cuda.current_stream().wait_stream(side)
    with torch.cuda.graph(captured):
        work(20)
        update(*made)
    while True:
        captured.replay()


def graphed() -> None:
    model, optimizer, inputs = parts()
    forward = model.forward
    model.forward = lambda batch: (work(20), forward(batch))[1]  # type: ignore[func-returns-value]
    model = torch.cuda.make_graphed_callables(model, (inputs,))
    while True:
        update(model, optimizer, inputs)


def scaler(fused: bool = False) -> None:
    model, optimizer, inputs = parts("AdamW", fused=fused)
    scaling = torch.cuda.amp.GradScaler() if ON_GPU else torch.amp.GradScaler("cpu")
    for step in itertools.count():
        say("iteration", step)
        optimizer.zero_grad()
        with torch.autocast(DEVICE.type, torch.float16, enabled=ON_GPU):
            loss = model(inputs).float().mean()
        scaling.scale(loss * (1 if step % 3 else float("inf"))).backward()
        scaling.step(optimizer)
        scaling.update()


fused_scaler = partial(scaler, True)


def joules() -> float | None:
    with suppress(OSError, AttributeError):
        nvml, handle, total = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p(), ctypes.c_ulonglong()
        uuid = f"GPU-{torch.cuda.get_device_properties(DEVICE).uuid}".encode()
        found = not (nvml.nvmlInit_v2() or nvml.nvmlDeviceGetHandleByUUID(uuid, ctypes.byref(handle)))
        if found and not nvml.nvmlDeviceGetTotalEnergyConsumption(handle, ctypes.byref(total)):
            return total.value / 1000
    return None


def load() -> None:
    subprocess.Popen(["sh", "-c", "while sleep 0.2; do echo 'selftest alive 1;'; done"])
    torch.set_num_threads(1)
    matrix = torch.randn((8192 if ON_GPU else 256,) * 2, device=DEVICE)

    def multiply(step: int) -> None:
        until = time.monotonic() + 0.1
        while time.monotonic() < until:
            (matrix @ matrix)[0, 0].item()
        say("used", [time.monotonic(), joules() if ON_GPU else time.process_time()])

    train(multiply)


def bad_index() -> None:
    def look_up(step: int) -> None:
        if step == 8:
            say("failing", time.monotonic() - STARTED)
            torch.ones(4, device=DEVICE)[torch.tensor([9], device=DEVICE)]

    train(look_up)


def straggler() -> None:
    torch.distributed.init_process_group("nccl" if ON_GPU else "gloo")
    model, optimizer, inputs = parts()
    model = torch.nn.parallel.DistributedDataParallel(model)
    while True:
        work(20 + 30 * RANK)
        update(model, optimizer, inputs)


time_limit = straggler

if __name__ == "__main__":
    if ON_GPU:
        torch.cuda.set_device(DEVICE)
        cycles_per_ms()
    say("machine", describe())
    globals()[sys.argv[1]]()
