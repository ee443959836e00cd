import gzip
import json

import pandas as pd
import pytest

from profsweep.errors import ProfsweepError
from tests.rig.made_traces import analysed, traces_of

JSON, KERNELS = "mi350-pytorch_results.json.gz", "decode/decode_kernel_trace.csv"


@pytest.mark.parametrize(
    ("name", "kernels", "total_ms", "launched", "gpu"),
    [
        (JSON, 43915, 4441.741378, 0, "AMD Instinct MI350X"),
        *((one, 144, 1.857381, 27, None) for one in (KERNELS, "decode")),
    ],
)
def test_real_traces_give_their_known_figures(shared, name, kernels, total_ms, launched, gpu):
    analysis = analysed(shared / "traces/rocprof" / name)

    assert [analysis.metrics[key] for key in ("kernels", "kernel_ms", "gpu_name")] == [kernels, total_ms, gpu]
    assert kernels - analysis.tables["ops"].set_index("name")["kernels"]["(no launch record)"] == launched


def write_tables(folder, pid=5):
    """Two steps of 1 ms on the second GPU, each with a copy and a kernel of 600 µs. The first does not count."""
    times = [(step + 1, 10**12 + step * 10**6) for step in range(2)]
    calls = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp"
    tables = {
        "agent_info": ["Node_Id,Logical_Node_Id,Agent_Type,Cu_Count,Product_Name", "0,0,CPU,64,EPYC"]
        + [f"{node},{node},GPU,110,MI250X" for node in (1, 2)],
        "kernel_trace": [
            "KIND,AGENT_ID,QUEUE_ID,KERNEL_NAME,CORRELATION_ID,START_TIMESTAMP,END_TIMESTAMP,WORKGROUP_SIZE_X,"
            "WORKGROUP_SIZE_Y,WORKGROUP_SIZE_Z,GRID_SIZE_X,GRID_SIZE_Y,GRID_SIZE_Z",
            *(f"KERNEL_DISPATCH,Agent 2,1,gemm.kd,{n},{at + 300_000},{at + 900_000},64,2,1,640,4,1" for n, at in times),
        ],
        "hip_api_trace": [
            calls,
            *(f"HIP_RUNTIME_API,hipLaunchKernel,{pid},9,{n},{at + 20},{at + 30}" for n, at in times),
        ],
        "marker_api_trace": [
            calls,
            *(f"MARKER_CORE_API,step {n},{pid},9,{n + 10},{at},{at + 10**6}" for n, at in times),
            *(f'MARKER_CORE_API,"aten::mm, seq = {n}",{pid},9,{n + 20},{at + 10},{at + 40}' for n, at in times),
        ],
        "memory_copy_trace": [
            "Kind,Direction,Source_Agent_Id,Destination_Agent_Id,Correlation_Id,Start_Timestamp,End_Timestamp",
            *(
                f"MEMORY_COPY,MEMORY_COPY_HOST_TO_DEVICE,Agent 0,Agent 2,0,{at + 1000},{at + 101_000}"
                for _, at in times
            ),
        ],
    }
    for name, rows in tables.items():
        (folder / f"{pid}_{name}.csv").write_text("\n".join([*rows, ""]))
    return times


def write_json(path, times):
    def record(kind, operation, number, start, end, **more):
        own = {"start_timestamp": start, "end_timestamp": end, "correlation_id": {"internal": number}}
        return {"kind": kind, "operation": operation, "thread_id": 9, **own, **more}

    sizes = {"workgroup_size": {"x": 64, "y": 2, "z": 1}, "grid_size": {"x": 640, "y": 4, "z": 1}}
    dispatch = {"agent_id": {"handle": 2}, "queue_id": {"handle": 1}, "kernel_id": 3, **sizes}
    kinds = [("HIP_RUNTIME_API", ["hipLaunchKernel"]), ("MEMORY_COPY", ["NONE", "MEMORY_COPY_HOST_TO_DEVICE"])]
    marks = [(n + 10, f"step {n}", at, at + 10**6) for n, at in times]
    marks += [(n + 20, f"aten::mm, seq = {n}", at + 10, at + 40) for n, at in times]
    tool = {
        "agents": [
            {"id": {"handle": n}, "type": 2 if n else 1, "product_name": "MI250X", "cu_count": 110} for n in range(3)
        ],
        "kernel_symbols": [{"kernel_id": 3, "formatted_kernel_name": "gemm"}],
        "strings": {
            "buffer_records": [{"kind": kind, "operations": names} for kind, names in kinds],
            "marker_api": [{"key": key, "value": text} for key, text, *_ in marks],
        },
        "buffer_records": {
            "kernel_dispatch": [record(5, 0, n, at + 300_000, at + 900_000, dispatch_info=dispatch) for n, at in times],
            "hip_api": [record(0, 0, n, at + 20, at + 30) for n, at in times],
            "marker_api": [record(6, 0, key, start, end) for key, _, start, end in marks],
            "memory_copy": [record(1, 1, 0, at + 1000, at + 101_000, dst_agent_id={"handle": 2}) for _, at in times],
        },
    }
    path.write_text(json.dumps({"rocprofiler-sdk-tool": [tool]}))


@pytest.mark.parametrize("given", ["5_kernel_trace.csv", "5_results.json", "."])
def test_both_forms_give_steps_operators_copies_and_the_gpu(tmp_path, given):
    write_json(tmp_path / "5_results.json", write_tables(tmp_path))
    analysis = analysed(tmp_path / given)

    wanted = {"ranks": 1, "steps": 1, "step_ms": 1, "compute_pct": 60, "exposed_copy_pct": 10, "gpu_name": "MI250X"}
    assert {key: analysis.metrics[key] for key in wanted} == wanted
    assert list(analysis.tables["devices"]["device"]) == [1]
    assert list(analysis.tables["transfers"]["kind"]) == ["HtoD"]
    assert list(analysis.tables["op_kernels"].iloc[0][["op", "kernel", "calls"]]) == ["aten::mm", "gemm", 1]
    assert list(analysis.tables["kernels"].iloc[0][["blocks", "threads"]]) == [20, 128]
    assert analysis.warnings == []


def test_each_process_of_a_folder_is_a_rank(tmp_path):
    for pid in (5, 6):
        write_tables(tmp_path, pid)
    assert [trace.rank for trace in traces_of(tmp_path)] == [0, 1]

    (tmp_path / "6_kernel_trace.csv").write_text("KIND,AGE")
    with pytest.raises(ProfsweepError, match=r"6_kernel_trace\.csv is cut short"):
        traces_of(tmp_path)


@pytest.mark.parametrize(
    ("late_ms", "step_ms", "said"), [(0, 1, "rocprof_markers_on_host"), (50, None, "rocprof_markers_left_out")]
)
def test_markers_without_launches_are_not_trusted_where_the_gpu_runs_behind(tmp_path, late_ms, step_ms, said):
    write_tables(tmp_path)
    (tmp_path / "5_hip_api_trace.csv").unlink()
    table = pd.read_csv(file := tmp_path / "5_kernel_trace.csv")
    table[["START_TIMESTAMP", "END_TIMESTAMP"]] += late_ms * 10**6
    table.to_csv(file, index=False)
    analysis = analysed(tmp_path)
    assert (analysis.metrics["step_ms"], analysis.warnings[0].id) == (step_ms, said)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n").rstrip(), ""),
        (gzip.compress, ""),
        (lambda text: text.replace(b'","', b'";"') + b";;;\n", ""),
        (lambda text: b"", "is empty"),
        (lambda text: text.partition(b"\n")[0], "is empty: it lists no kernels"),
        (lambda text: text[:-30], "cut short"),
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: text.replace(b'"342331487558371"', b"3.42331E+14"), "spreadsheet"),
    ],
)
def test_a_table_as_it_was_saved_or_cut(shared, tmp_path, change, cause):
    (file := tmp_path / "x_kernel_trace.csv").write_bytes(change((shared / "traces/rocprof" / KERNELS).read_bytes()))
    if cause:
        with pytest.raises(ProfsweepError, match=rf"x_kernel_trace\.csv.*{cause}"):
            traces_of(file)
    else:
        assert analysed(file).metrics["kernel_ms"] == 1.857381


def test_cut_json_is_refused(shared, tmp_path):
    (tmp_path / JSON).write_bytes((shared / "traces/rocprof" / JSON).read_bytes()[:200_000])
    with pytest.raises(ProfsweepError, match=f"{JSON} is cut short"):
        traces_of(tmp_path)
