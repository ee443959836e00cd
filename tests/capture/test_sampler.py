"""Samples beside a capture. NVML and nvidia-smi are stand-ins, which give the job's two GPUs 200 and 300 W."""

import os
import shutil
import subprocess
import time

import pandas as pd
import pytest

from profsweep.capture.control import Control
from profsweep.capture.gpus import Reading, open_gpus
from profsweep.capture.sampler import Sampler
from tests.rig.captures import PROGRAMS, Capture, script
from tests.rig.waiting import wait_for

pytestmark = pytest.mark.slow

NVIDIA_SMI = """\
#!/bin/sh
test "$2" = --format=csv,noheader,nounits || exit 2
case $1 in
--query-gpu=index,uuid,name) printf '%s\\n' '0, GPU-0, Stand-in' '1, GPU-1, Stand-in' '2, GPU-2, Stand-in' ;;
--query-gpu=uuid,utilization.gpu,memory.used,power.draw,temperature.gpu)
    printf '%s\\n' 'GPU-0, 3, 1, 100.00, 60' 'GPU-1, 80, 6144, 200.00, 61' 'GPU-2, [N/A], 6144, 300.00, 62' ;;
*) exit 2 ;;
esac
"""
WINDOW = "marker=loop:work skip=150 record=300"


@pytest.fixture(params=["NVML", "nvidia-smi"])
def with_gpus(request, tmp_path):
    # An empty library hides a real one.
    library = tmp_path / "libnvidia-ml.so.1"
    source = PROGRAMS.with_name("nvml.c") if request.param == "NVML" else os.devnull
    compiler = shutil.which("cc") or pytest.skip("needs a C compiler")
    subprocess.run([compiler, "-shared", "-fPIC", "-x", "c", source, "-o", library], check=True)
    if request.param == "nvidia-smi":
        script(tmp_path, NVIDIA_SMI, "bin/nvidia-smi")
        (tmp_path / "bin/nvidia-smi").chmod(0o755)
    return {
        "LD_LIBRARY_PATH": str(tmp_path),
        "PATH": f"{tmp_path}/bin:{os.environ['PATH']}",
        "CUDA_VISIBLE_DEVICES": "1,2",
    }


def test_energy_per_step_counts_each_of_the_jobs_gpus_once(tmp_path, with_gpus):
    run = Capture(tmp_path, "python loop.py", settings=f"launcher=srun {WINDOW} ranks=2", env=with_gpus, tasks=2)
    metrics = run.expect().analysis.metrics

    longest_mean_s = max((run.record(rank)["steps"][-1][2]) / 300e9 for rank in (0, 1))
    assert metrics["energy_j_per_step"] == pytest.approx(500 * longest_mean_s, rel=0.1)
    assert metrics["power_w"] == pytest.approx(250, rel=0.1)
    assert [metrics[name] for name in ("temperature_c", "sampled_gpu_util_pct", "sampled_gpu_memory_mb")] == [
        62,
        80,
        6144,
    ]
    assert set(run.analysis.tables["samples"]["device"].dropna()) == {1, 2}


@pytest.mark.parametrize("with_gpus", ["NVML"], indirect=True)
@pytest.mark.parametrize(("gpu", "throttled_pct", "others"), [("1", 0, 0), ("2", 100, 1)])
def test_heat_and_other_jobs_on_a_gpu_are_seen(tmp_path, with_gpus, gpu, throttled_pct, others):
    variables = with_gpus | {"CUDA_VISIBLE_DEVICES": gpu, "PROFSWEEP_RUN_DIR": str(tmp_path / "run/output")}
    metrics = Capture(tmp_path, "python loop.py", settings=WINDOW, env=variables).expect().analysis.metrics

    assert (metrics["gpu_throttled_pct"], metrics["gpu_other_processes"]) == (throttled_pct, others)


@pytest.mark.parametrize(
    ("model", "partition", "reading"),
    [
        ("0x74a1", "SPX", Reading(93, 3072, 450, 61)),
        ("0x74a1", "CPX", Reading(None, None, None, None)),
        ("0x7408", "", Reading(93, 3072, None, 61)),
    ],
    ids=["MI300X", "a part of an MI300X", "MI250X"],
)
def test_amd_gpus_are_read_from_the_drivers_files(tmp_path, monkeypatch, model, partition, reading):
    nodes = [f"simd_count 440\ndrm_render_minor {minor}\nunique_id {0xAB00 + minor}" for minor in (129, 128)]
    for node, properties in enumerate(["simd_count 0", *nodes]):
        script(tmp_path, properties, f"sys/class/kfd/kfd/topology/nodes/{node}/properties")
    files = {"device": model, "current_compute_partition": partition, "unique_id": "cd34"}
    files |= {"gpu_busy_percent": 93, "mem_info_vram_used": 3 << 30}
    files |= {"hwmon/hwmon4/power1_input": 450 * 10**6, "hwmon/hwmon4/temp2_input": 61_000}
    for name, content in files.items():
        script(tmp_path, f"{content}\n", f"sys/class/drm/renderD128/device/{name}")
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "1")

    tool, gpus = open_gpus(tmp_path)

    assert [gpu.uuid for gpu in gpus] == ["GPU-000000000000ab80"]
    assert tool.read(gpus) == [reading]


def test_host_cpu_and_memory_are_sampled_with_no_gpu_tool(tmp_path):
    code = "globals().setdefault('held', []); held or held.append(b'x' * (200 << 20)); sum(range(50000))"
    run = Capture(tmp_path, ["python", "loop.py", code], settings=WINDOW, env={"CUDA_VISIBLE_DEVICES": ""}).expect()

    assert 200 < run.analysis.metrics["host_memory_mb"] < 300
    assert 0 < run.analysis.metrics["host_cpu_pct"] < 110
    assert run.analysis.metrics["energy_j_per_step"] is None


SHARING = """
    import os, sys, time
    passing = b"x" * (300 << 20)
    del passing
    shared = b"x" * (100 << 20)
    for _ in range(4):
        os.fork() or time.sleep(999)
    while True:
        time.sleep(0.01)
        sys.profsweep_step()
"""


def test_memory_counts_shared_pages_once_and_has_the_peak_of_the_start(tmp_path):
    metrics = Capture(tmp_path, script(tmp_path, SHARING), settings="skip=100 record=50").expect().analysis.metrics

    assert 100 < metrics["host_memory_mb"] < 150
    assert 300 < metrics["job_host_memory_mb"] < 350
    assert metrics["request_mem_gb"] == pytest.approx(1.2 * metrics["job_host_memory_mb"] / 1024, abs=1 / 32)


def test_a_run_leaves_no_data_in_the_page_cache_for_the_next(tmp_path):
    (tmp_path / "data").mkdir()
    for number in range(40):
        with (tmp_path / "data" / str(number)).open("wb") as file:
            file.write(bytes(1 << 20))
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
    code = f"time.sleep(0.03); open('{tmp_path}/data/' + str(step % 40), 'rb').read()"

    runs = [
        Capture(tmp_path / name, ["python", "loop.py", code], settings="marker=loop:work record=40").expect()
        for name in ("first", "second")
    ]

    first, second = (pd.read_csv(run.out / "samples/host-rank0.csv")["read_mb"].max() for run in runs)
    assert min(first, second) > 35


def test_a_rank_that_comes_late_is_sampled_though_the_run_ends_at_once(tmp_path):
    first, late = (subprocess.Popen(["cat"], stdin=subprocess.PIPE) for _ in range(2))
    with first, late:
        ranks, samples = {0: first.pid}, tmp_path / "samples"
        sampler = Sampler(samples, Control(tmp_path), lambda: dict(ranks), 0.01, lambda process: False)
        sampler.start()
        wait_for(lambda: 0 in sampler.uses, "the first sample")
        time.sleep(0.3)  # past the first ticks, in each of which the processes are listed
        ranks[1] = late.pid
        sampler.stop()

        wait_for(lambda: 1 in sampler.uses, "a sample of the late rank", 30)
