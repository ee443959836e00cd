import gzip
import json

import numpy as np
import pytest

from profsweep.analysis.gpu.occupancy import LIMITERS, completed, occupancy
from profsweep.trace.model import Device
from tests.rig.made_traces import traces_of

A100 = Device(capability="8.0", sm_count=108)


@pytest.mark.parametrize(
    ("device", "launch", "expected"),
    [
        (A100, (10_000, 256, 32, 0), (100, "none")),
        (A100, (10_000, 256, 128, 0), (25, "registers")),
        (A100, (10_000, 128, 32, 100_000), (6.25, "shared_memory")),
        (A100, (10_000, 32, 16, 0), (50, "block_size")),
        (A100, (54, 256, 32, 0), (6.25, "grid")),
        (Device(capability="8.9", sm_count=76), (10_000, 1024, 32, 0), (200 / 3, "block_size")),
        (Device(capability="10.3", sm_count=160), (10_000, 32, 16, 0), (50, "block_size")),
        (Device(capability="11.0", sm_count=20), (10_000, 32, 16, 0), (50, "block_size")),
        (Device(capability="11.0", sm_count=20), (10_000, 128, 32, 100_000), (50 / 3, "shared_memory")),
        (Device(capability="12.1", sm_count=48), (10_000, 128, 32, 100_000), (25 / 3, "shared_memory")),
        (Device("Tesla V100-SXM2-16GB"), (10_000, 256, 64, 0), (50, "registers")),
        (Device(capability="8.0", sm_count=108, threads_per_sm=2**50), (10_000, 256, 32, 0), (100, "none")),
        (A100, (10_000, 256, -1, 0), (np.nan, "")),
        (Device("AMD Instinct MI300X", sm_count=304), (10_000, 256, 32, 0), (np.nan, "")),
    ],
)
def test_occupancy_comes_with_its_limiter(device, launch, expected):
    (percent,), (limiter,) = occupancy(completed(device), *np.array([launch]).T)
    assert (percent, LIMITERS[limiter]) == (pytest.approx(expected[0], nan_ok=True), expected[1])


@pytest.mark.slow
def test_it_is_within_a_point_of_pytorch_and_never_zero(shared):
    gaps = []
    for path in sorted((shared / "traces/kineto").rglob("*.gz")):
        content = json.loads(gzip.decompress(path.read_bytes()))
        theirs = {}
        for event in content["traceEvents"] if isinstance(content, dict) else []:
            if "est. achieved occupancy %" in (args := event.get("args", {})):
                launch = np.prod(args["grid"]), np.prod(args["block"]), args["registers per thread"]
                theirs[*launch, args["shared memory"]] = args["est. achieved occupancy %"]
        if theirs:
            (trace,) = traces_of(path)
            work = trace.work[trace.work.blocks > 0]
            launches = work.blocks, work.threads, work.registers, work.shared_bytes
            ours = occupancy(completed(trace.devices[int(work.device[0])]), *launches)[0]
            assert (ours > 0).all()
            stated = np.array([theirs[launch] for launch in zip(*launches, strict=True)])
            gaps.extend(abs(ours - stated)[stated > 0])
    assert len(gaps) > 18_000
    assert np.mean(np.array(gaps) <= 1) >= 0.99
