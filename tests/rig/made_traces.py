"""Small traces whose right figures can be worked out by hand. Times are in microseconds."""

import itertools
import json
import sqlite3
from contextlib import closing

from profsweep.postprocess.inputs import brought
from profsweep.postprocess.run_tables import analyse_paths
from profsweep.trace.readers import Tools
from profsweep.trace.sources import read_traces

ORIGIN = 1_000_000_000
SGEMM = "ampere_sgemm_128x64_nn"
TENSOR_GEMM = "ampere_fp16_s16816gemm_fp16_128x128_ldg8_f2f_nn"
ALL_REDUCE = "ncclDevKernel_AllReduce_Sum_f32_RING_LL(ncclDevComm*)"
LOADER = "enumerate(DataLoader)#_SingleProcessDataLoaderIter.__next__"
A100 = {
    "name": "NVIDIA A100",
    "computeMajor": 8,
    "computeMinor": 0,
    "numSms": 108,
    "maxThreadsPerMultiprocessor": 2048,
    "sharedMemPerMultiprocessor": 167936,
}


def traces_of(path):
    return list(read_traces(brought(path).timelines, Tools()))


def analysed(path, samples_per_step=None, **options):
    return analyse_paths([path], options, samples_per_step)


class TorchTrace:
    def __init__(self, pid=100, **header):
        self.pid, self.header, self.events = pid, header, []
        self._ids = itertools.count(1)

    def add(self, category, name, start, end, tid=1, pid=None, **args):
        where = {"pid": self.pid if pid is None else pid, "tid": tid}
        when = {"ts": ORIGIN + start, "dur": end - start}
        self.events.append({"ph": "X", "cat": category, "name": name, **where, **when, "args": args})
        return self

    def range(self, name, start, end, tid=1):
        return self.add("user_annotation", name, start, end, tid)

    def steps(self, *edges, prefix="ProfilerStep#", first=1):
        for number, (start, end) in enumerate(itertools.pairwise(edges), first):
            self.range(f"{prefix}{number}", start, end)
        return self

    def op(self, name, start, end, tid=1, **args):
        return self.add("cpu_op", name, start, end, tid, **args)

    def call(self, name, start, end, tid=1, **args):
        return self.add("cuda_runtime", name, start, end, tid, **args)

    def kernel(self, start, end, name=SGEMM, *, launch=None, call="cudaLaunchKernel", tid=1, **args):
        """`launch` is the start of its call, or its start and end; without one, the trace has no record of it."""
        args = {"device": 0, "stream": 7, "correlation": next(self._ids), **args}
        if launch is not None:
            span = launch if isinstance(launch, tuple) else (launch, launch + 2)
            self.call(call, *span, tid, correlation=args["correlation"])
        category = {"Memcpy": "gpu_memcpy", "Memset": "gpu_memset"}.get(name[:6], "kernel")
        return self.add(category, name, start, end, args["stream"], args["device"], **args)

    def text(self):
        events = ",\n".join(map(json.dumps, self.events))
        return f'{json.dumps({"schemaVersion": 1, **self.header})[:-1]},\n"traceEvents": [\n{events}\n]}}\n'

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(self.text())
        return path


def thread_id(pid, tid=None):
    """nsys's globalTid, or without `tid` its globalPid."""
    return 1 << 48 | pid << 24 | (tid or 0)


def nsys_export(path, strings=(), **tables):
    """An SQLite export with just these rows, given as dicts. Strings are numbered from 1."""
    tables["StringIds"] = [{"id": number, "value": text} for number, text in enumerate(strings, 1)]
    with closing(sqlite3.connect(path)) as database, database:
        for table, rows in tables.items():
            table = f"CUPTI_ACTIVITY_KIND_{table}" if table in ("KERNEL", "RUNTIME", "MEMCPY") else table
            columns = list(dict.fromkeys(key for row in rows for key in row)) or ["id", "value"]
            database.execute(f"CREATE TABLE {table} ({', '.join(f'[{column}]' for column in columns)})")
            marks = ", ".join("?" * len(columns))
            database.executemany(f"INSERT INTO {table} VALUES ({marks})", [list(map(row.get, columns)) for row in rows])
    return path


def ncu_table(*launches):
    """The raw page of Nsight Compute. A launch is {name: figures}, and takes 100 µs unless they say otherwise."""
    metrics = {
        "us": "gpu__time_duration.sum",
        "sm": "sm__throughput.avg.pct_of_peak_sustained_elapsed",
        "memory": "gpu__compute_memory_throughput.avg.pct_of_peak_sustained_elapsed",
        "occupancy": "sm__warps_active.avg.pct_of_peak_sustained_active",
        "tensor": "sm__pipe_tensor_cycles_active.avg.pct_of_peak_sustained_elapsed",
    }
    rows = [["ID", "Process ID", "Kernel Name", *metrics.values()], ["", "", "", "usecond", *"%%%%"]]
    for number, (name, figures) in enumerate(pair for launch in launches for pair in launch.items()):
        rows.append([number, 1, name, *(({"us": 100} | figures).get(key, "n/a") for key in metrics)])
    return "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in rows)
