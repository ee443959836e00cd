from uuid import UUID

import numpy as np
import pandas as pd
import pytest

from profsweep.analysis.job import samples
from profsweep.trace.readers.probe import Gpu, ProbeRecord


def rank(number, host="n1", start=100.0, seconds=2.0, uuid=""):
    steps = [(step, round(step * seconds * 1e8), round((step + 1) * seconds * 1e8)) for step in range(10)]
    return ProbeRecord(1, number, host, start_unix=start, end_unix=start + seconds, steps=steps, gpu=Gpu(uuid=uuid))


def gpu(watts, host="n1", start=100.0, uuid="GPU-a", counter=True):
    """It idles at 50 W before the window."""
    times = start + np.arange(-5, 2.5, 0.25)
    since = times - start
    return pd.DataFrame(
        {
            "time_unix": times,
            "host": host,
            "device": 0,
            "uuid": uuid,
            "util_pct": np.where(since < 0, 0, 90),
            "memory_mb": 1000,
            "power_w": np.where(since < 0, 50, watts),
            "temperature_c": np.where(since < -1, 99, 70),
            "energy_j": 1e6 + np.where(since < 0, 50, watts) * since if counter else np.nan,
        }
    )


def test_energy_adds_over_gpus_each_on_its_own_hosts_clock_and_only_within_the_window():
    records = {0: rank(0), 1: rank(1, "n2", start=5000)}
    metrics, table, warnings = samples.summarise([gpu(200), gpu(300, "n2", 5000, counter=False)], {}, records)

    assert [metrics[name] for name in ("energy_j_per_step", "power_w", "temperature_c", "sampled_gpu_util_pct")] == [
        100,
        250,
        70,
        90,
    ]
    assert table.groupby("host")["time_s"].min().tolist() == [-2, -2]
    assert warnings == []


@pytest.mark.parametrize(
    ("drivers", "pytorchs"),
    [
        ("GPU-8d1f3c52-07be-4a19-b6e0-52c7d90a41f3", "8d1f3c52-07be-4a19-b6e0-52c7d90a41f3"),
        ("GPU-03c9e1b7a45f20d8", str(UUID(bytes=b"03c9e1b7a45f20d8"))),
    ],
    ids=["NVIDIA", "AMD"],
)
def test_a_ranks_gpu_is_found_by_its_uuid_and_one_that_no_rank_uses_is_left_out(drivers, pytorchs):
    gpus = [gpu(200, uuid=drivers), gpu(999, uuid="GPU-b")]
    metrics, _, warnings = samples.summarise(gpus, {}, {0: rank(0, uuid=pytorchs)})

    assert (metrics["energy_j_per_step"], warnings) == (40, [])


def test_an_amd_gpu_without_a_uuid_keeps_its_samples():
    record = rank(0, uuid=str(UUID(bytes=b"XX".ljust(16, b"\0"))))
    metrics, _, warnings = samples.summarise([gpu(200, uuid="GPU-n1-renderD128")], {}, {0: record})

    assert (metrics["energy_j_per_step"], warnings) == (40, [])


def test_another_gpu_is_not_billed_in_place_of_the_programs():
    metrics, _, [warning] = samples.summarise([gpu(999, uuid="GPU-b")], {}, {0: rank(0, uuid="a")})

    assert (metrics["energy_j_per_step"], warning.id) == (None, "sampled_other_gpus")


def test_energy_is_unknown_if_one_gpu_does_not_say():
    metrics, _, _ = samples.summarise(
        [gpu(200), gpu(np.nan, uuid="GPU-b", counter=False).assign(power_w=np.nan)], {}, {0: rank(0)}
    )

    assert (metrics["energy_j_per_step"], metrics["power_w"]) == (None, 200)


def test_a_short_window_is_warned_of():
    _, _, [warning] = samples.summarise([gpu(200)], {}, {0: rank(0, seconds=0.1)})

    assert (warning.id, warning.figures) == ("short_energy_window", {"window_s": pytest.approx(0.1)})


def test_cpu_use_is_the_rate_within_the_window():
    host = pd.DataFrame({"time_unix": [90, 100, 102], "host": "n1", "cpu_s": [0, 1, 4], "memory_mb": [900, 500, 600]})
    metrics, _, _ = samples.summarise([], {0: host}, {0: rank(0)})

    assert (metrics["host_cpu_pct"], metrics["host_memory_mb"], metrics["power_w"]) == (150, 600, None)


def test_energy_counts_every_gpu_that_one_process_drives():
    record = rank(0, uuid="a")
    record.gpu.other_uuids = ["b"]
    metrics, _, _ = samples.summarise([gpu(200), gpu(300, uuid="GPU-b"), gpu(999, uuid="GPU-c")], {}, {0: record})

    assert metrics["energy_j_per_step"] == 100


def test_a_step_that_waited_for_another_ranks_export_costs_no_energy():
    late = rank(1)
    late.steps.append((10, 2 * 10**9, 30 * 10**9))

    assert samples.summarise([gpu(200)], {}, {0: rank(0), 1: late})[0]["energy_j_per_step"] == 40


def test_a_mig_slice_is_not_billed_its_card():
    record = rank(0)
    record.gpu.name = "NVIDIA A100-SXM4-40GB MIG 1g.5gb"
    metrics, _, [warning] = samples.summarise([gpu(200)], {}, {0: record})

    assert (metrics["energy_j_per_step"], metrics["sampled_gpu_util_pct"], warning.id) == (None, None, "mig_slice")
