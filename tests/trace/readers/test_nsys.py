import glob
import os
import shutil
import socket
import subprocess
import time

import pytest

from profsweep import ProfsweepError
from profsweep.postprocess.run_tables import analyse_paths
from profsweep.trace.readers.nsys import tables as nsys_tables
from tests.rig.made_traces import SGEMM, analysed, nsys_export, thread_id, traces_of
from tests.rig.notices import told

MS = 1_000_000
GPU = {"smCount": 108, "computeMajor": 8, "computeMinor": 0, "maxWarpsPerSm": 64, "maxShmemPerSm": 167936}


def kernel(start, end, pid=1, name=1, correlation=1, **more):
    ids = {"deviceId": 0, "streamId": 7, "correlationId": correlation, "globalPid": thread_id(pid)}
    return {"start": start * MS, "end": end * MS, "demangledName": name, **ids, **more}


def call(start, pid=1, name=2, correlation=1):
    ids = {"globalTid": thread_id(pid, pid), "correlationId": correlation}
    return {"start": start * MS, "end": start * MS + 1000, "nameId": name, **ids}


def nvtx(start, end, text=None, pid=1, **more):
    times = {"start": start * MS, "end": end and end * MS}
    return {**times, "eventType": 59, "text": text, "globalTid": thread_id(pid, pid), **more}


def test_two_processes_with_the_same_ids_and_device_are_two_ranks(tmp_path):
    export = nsys_export(
        tmp_path / "t.sqlite",
        ["a", "cudaLaunchKernel_v7000", "b"],
        KERNEL=[kernel(30, 35, pid=2, name=3), kernel(5, 6)],
        RUNTIME=[call(21, pid=2), call(2)],
        NVTX_EVENTS=[nvtx(1, 3, "aten::mm"), nvtx(20, 22, "aten::add", pid=2), nvtx(1, 50, "loader worker", pid=3)],
    )
    tables = analysed(export).tables
    assert tables["devices"][["rank", "device", "kernel_ms"]].values.tolist() == [[0, 0, 1], [1, 0, 5]]
    assert dict(tables["op_kernels"][["kernel", "op"]].values) == {"a": "aten::mm", "b": "aten::add"}
    assert list(tables["api_calls"]["name"]) == ["cudaLaunchKernel"]


@pytest.mark.parametrize("column", ["start", "end"])
@pytest.mark.parametrize("table", ["KERNEL", "RUNTIME", "NVTX_EVENTS"])
def test_a_table_without_its_times_is_refused(tmp_path, table, column):
    tables = {"KERNEL": [kernel(5, 6)], "RUNTIME": [call(2)], "NVTX_EVENTS": [nvtx(1, 3, "aten::mm")]}
    del tables[table][0][column]
    with pytest.raises(ProfsweepError, match=f"t.sqlite is truncated or damaged .*{table} has no column {column}"):
        traces_of(nsys_export(tmp_path / "t.sqlite", ["k", "cudaLaunchKernel"], **tables))


def test_a_call_that_was_recorded_twice_counts_once(tmp_path):
    calls = [call(1), call(1, name=3) | {"start": MS + 100, "end": MS + 900}, call(2, correlation=2)]
    strings = ["k", "cudaLaunchKernel", "cudaLaunchKernel_v7000"]
    table = analysed(nsys_export(tmp_path / "t.sqlite", strings, KERNEL=[kernel(3, 4)], RUNTIME=calls)).tables[
        "api_calls"
    ]
    assert table[["name", "calls", "total_ms"]].values.tolist() == [["cudaLaunchKernel", 2, 0.002]]


def test_a_process_may_state_its_rank(tmp_path):
    marks = [nvtx(1, 2, "profsweep:rank#6"), nvtx(1, None, "MPI Rank 4", pid=2, eventType=39)]
    export = nsys_export(tmp_path / "t.sqlite", ["a"], KERNEL=[kernel(1, 2), kernel(1, 3, pid=2)], NVTX_EVENTS=marks)
    assert analysed(export).tables["devices"][["rank", "kernel_ms"]].values.tolist() == [[4, 2], [6, 1]]


def test_operators_lose_their_suffixes_and_keep_their_shapes(tmp_path, monkeypatch):
    monkeypatch.setattr(nsys_tables, "CHUNK_ROWS", 2)
    texts = [
        "aten::mm, seq = 3, op_id = 10, sizes = [[8, 4], [4, 2]], input_op_ids = [(9,0), (0,-1)]",
        "aten::mm, op_id = 11",
        "MyFunction, seq = 4, op_id = 12",
        "my range, op_id = 13",
        "MmBackward0, stashed seq = 3",
    ]
    ranges = [nvtx(n, n + 1, text) for n, text in enumerate(texts, -9)] + [
        nvtx(9, 10, textId=1),
        nvtx(11, None, "open"),
    ]
    analysis = analysed(nsys_export(tmp_path / "t.sqlite", ["registered"], NVTX_EVENTS=ranges))
    assert dict(analysis.tables["ops"][["name", "calls"]].values) == {"aten::mm": 2, "MyFunction": 1, "MmBackward0": 1}
    assert set(analysis.tables["ranges"]["name"]) == {"my range", "registered"}
    assert list(analysis.tables["op_shapes"]["shapes"]) == ["[[8, 4], [4, 2]]"]
    assert told(analysis.warnings) == [("unfinished_nvtx_ranges", {"ranges": 1})]


def test_a_device_number_is_the_process_own(tmp_path):
    export = nsys_export(
        tmp_path / "t.sqlite",
        [SGEMM],
        KERNEL=[kernel(1, 3)],
        TARGET_INFO_GPU=[{"id": 0, "name": "NVIDIA other", **GPU}, {"id": 2, "name": "NVIDIA ours", **GPU}],
        TARGET_INFO_CUDA_DEVICE=[{"gpuId": 2, "cudaId": 0, "pid": 1}],
        TARGET_INFO_GPU_METRICS=[
            {"typeId": n, "metricId": 5, "metricName": "SMs Active [Throughput %]"} for n in (0, 2)
        ],
        GPU_METRICS=[
            {"timestamp": time * MS, "typeId": gpu, "metricId": 5, "value": value}
            for time, gpu, value in [(1, 2, 60), (2, 2, 80), (9, 2, 0), (2, 0, 5)]
        ],
    )
    metrics = analysed(export).metrics
    assert (metrics["gpu_name"], metrics["counter_sm_active_pct"]) == ("NVIDIA ours", 70)


def test_cuda_memory_usage_gives_what_the_allocator_holds(tmp_path):
    changes = [(4, 100, 2, 0), (1, 300, 2, 0), (2, 200, 2, 0), (3, 300, 2, 1), (2, 900, 1, 0)]
    usage = [
        {"start": time, "bytes": mb << 20, "memKind": kind, "memoryOperationType": frees, "globalPid": thread_id(1)}
        for time, mb, kind, frees in changes
    ]
    analysis = analysed(
        nsys_export(tmp_path / "t.sqlite", ["k"], KERNEL=[kernel(1, 2)], CUDA_GPU_MEMORY_USAGE_EVENTS=usage)
    )
    assert (analysis.metrics["reserved_memory_mb"], analysis.metrics["peak_memory_mb"]) == (500, None)
    assert list(analysis.tables["memory"]["reserved_mb"]) == [300, 500, 200, 300]


def test_the_environment_is_never_read_into_a_trace(tmp_path):
    facts = [{"name": "DeviceEnvironment", "value": "KEY=hunter2"}, {"name": "Hostname", "value": "node1"}]
    export = nsys_export(
        tmp_path / "t.sqlite", ["k", "KEY=hunter2"], KERNEL=[kernel(1, 2)], TARGET_INFO_SYSTEM_ENV=facts
    )
    (trace,) = traces_of(export)
    assert trace.system == {"host": "node1"}
    assert "hunter2" not in repr(trace)


@pytest.fixture(scope="module")
def forms(shared, nsys, tmp_path_factory):
    """A folder with one capture as a report and as both exports."""
    folder = tmp_path_factory.mktemp("forms")
    report = shutil.copy(shared / "traces/nsys/gb200-graph-nodes.nsys-rep", folder / "t.nsys-rep")
    for kind, name in (("hdf", "t.h5"), ("sqlite", "t.sqlite")):
        subprocess.run([nsys, "export", "-t", kind, "-o", folder / name, report], check=True, capture_output=True)
    return folder


def test_a_report_and_its_exports_agree_and_only_the_report_needs_nsys(forms):
    report = analysed(forms / "t.nsys-rep")
    assert report.metrics["kernels"] == 100
    for path in (forms / "t.h5", forms / "t.sqlite", forms):
        export = analyse_paths([path], {"nsys": "no-such-nsys"})
        assert export.metrics == report.metrics
        assert export.tables["kernels"].equals(report.tables["kernels"])
    with pytest.raises(ProfsweepError, match=r"t\.nsys-rep.*needs no-such-nsys"):
        analyse_paths([forms / "t.nsys-rep"], {"nsys": "no-such-nsys"})


@pytest.mark.parametrize("name", ["t.nsys-rep", "t.h5", "t.sqlite"])
def test_the_format_is_told_from_content_and_the_input_is_left_alone(forms, tmp_path, name):
    odd = shutil.copy(forms / name, tmp_path / "a ?#%q{X} b.json")
    before = odd.read_bytes(), odd.stat().st_mtime_ns
    assert analysed(odd).metrics["kernels"] == 100
    assert (odd.read_bytes(), odd.stat().st_mtime_ns) == before
    assert list(tmp_path.iterdir()) == [odd]


@pytest.mark.parametrize("name", ["t.nsys-rep", "t.h5", "t.sqlite"])
def test_a_truncated_file_is_an_error_and_not_an_empty_capture(forms, tmp_path, name):
    whole = (forms / name).read_bytes()
    (tmp_path / name).write_bytes(whole[: len(whole) // 2])
    with pytest.raises(ProfsweepError, match=f"{name}.*truncated") as error:
        analysed(tmp_path / name)
    assert "\n" not in str(error.value)


def test_a_stream_that_nsys_left_behind_is_imported(nsys, tmp_path):
    (tmp_path / "tmp").mkdir()
    command = [nsys, "profile", "--trace=nvtx", "--sample=none", "-o", tmp_path / "tmp/report", "sleep", "1"]
    stream = tmp_path / "rank0.qdstrm"
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path / "tmp")}) as capture:
        # A second name keeps the stream when nsys deletes it.
        while capture.poll() is None and not stream.exists():
            for found in glob.glob(f"{tmp_path}/tmp/**/*.qdstrm", recursive=True)[:1]:
                os.link(found, stream)
            time.sleep(0.002)
    assert analysed(stream).system["host"] == socket.gethostname()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["rank0.qdstrm", "tmp"]


def test_a_stream_that_cannot_be_imported_says_what_to_do(nsys, tmp_path):
    (tmp_path / "rank0.qdstrm").write_bytes(b"not a whole stream")
    with pytest.raises(ProfsweepError, match=r"rank0\.qdstrm is an unfinished.*QdstrmImporter"):
        analysed(tmp_path)


def test_the_importer_is_found_beside_a_link_on_the_way_to_nsys(tmp_path):
    for name in ("lib/target/nsys", "share/host/QdstrmImporter"):
        (tmp_path / name).parent.mkdir(parents=True)
        (tmp_path / name).write_text("#!/bin/sh\necho wrong version; exit 1\n")
        (tmp_path / name).chmod(0o755)
    for link, target in (("share/bin/nsys", "../../lib/target/nsys"), ("usr/bin/nsys", "../../share/bin/nsys")):
        (tmp_path / link).parent.mkdir(parents=True)
        (tmp_path / link).symlink_to(target)
    (stream := tmp_path / "rank0.qdstrm").write_bytes(b"a stream")

    with pytest.raises(ProfsweepError, match="the one here says: wrong version"):
        analyse_paths([stream], {"nsys": str(tmp_path / "usr/bin/nsys")})


def test_an_export_without_names_says_so_and_one_without_shared_memory_leaves_it_empty(tmp_path):
    analysis = analysed(nsys_export(tmp_path / "t.sqlite", KERNEL=[kernel(3, 4)], RUNTIME=[call(1)]))
    assert told(analysis.warnings) == [("export_lacks_names", {"names": 2})]
    assert analysis.metrics["shared_memory_pct"] is None


def test_names_that_are_not_utf8_keep_their_other_letters(tmp_path):
    rows = {"KERNEL": [kernel(3, 4)], "RUNTIME": [call(1)], "NVTX_EVENTS": [nvtx(0, 5, "RANGE")]}
    path = nsys_export(tmp_path / "t.sqlite", ["KERNEL_NAME", "cudaLaunchKernel"], **rows)
    path.write_bytes(path.read_bytes().replace(b"RANGE", b"r\xe4nge").replace(b"KERNEL_NAME", b"kernel_n\xe4me"))
    assert {"r\ufffdnge", "kernel_n\ufffdme"} <= set(traces_of(path)[0].names)
