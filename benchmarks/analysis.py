"""Time and memory of `profsweep analyze` beside HTA, `nsys stats` and XProf, as whole processes on two cores.

    python benchmarks/analysis.py

Prints the table of docs/benchmarks.md, and exits 1 if a target is missed. It needs the real traces in ../shared,
nsys on PATH, a package index the first time (for the peers), and 5 GB of disk.
"""

import argparse
import csv
import gzip
import os
import platform
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import psutil

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT))

from tests.rig.made_xplanes import tile  # noqa: E402
from tests.rig.peers import hta_python, xprof_python  # noqa: E402

SHARED = ROOT.parent / "shared"
MB = 1e6
HTA = """
import sys
from hta.trace_analysis import TraceAnalysis
analysis = TraceAnalysis(trace_dir=sys.argv[1])
analysis.get_temporal_breakdown(visualize=False)
analysis.get_comm_comp_overlap(visualize=False)
analysis.get_gpu_kernel_breakdown(visualize=False)
"""
READ_BY_US = """
import pathlib, sys
from profsweep.trace.readers import Tools, xprof
assert len(next(xprof.read(pathlib.Path(sys.argv[1]), Tools())).work)
"""
READ_BY_XPROF = """
import sys
from xprof.profile_data import ProfileData
for plane in ProfileData.from_file(sys.argv[1]).planes:
    for line in plane.lines:
        for event in line.events:
            event.name, event.start_ns, event.duration_ns, plane.name.startswith("/device:") and list(event.stats)
"""
KERNEL_STATS = """
import sys
from xprof.convert.raw_to_tool_data import xspace_to_tool_data
assert xspace_to_tool_data(sys.argv[1:], "kernel_stats", {"use_saved_result": False})[0]
"""
NSYS_REPORTS = "cuda_gpu_kern_sum,cuda_gpu_mem_time_sum,cuda_api_sum,nvtx_sum,nvtx_kern_sum"


@dataclass(frozen=True)
class Case:
    title: str
    source: str
    copies: int
    file_name: str
    peer: str
    speed_up: float
    memory_share: float

    def peer_command(self, trace: Path) -> list[object]:
        if self.peer == "HTA":
            return [hta_python(), "-c", HTA, trace.parent]
        return ["nsys", "stats", "--report", NSYS_REPORTS, "--format", "csv", trace]


CASES = [
    Case("PyTorch JSON", "kineto/a100-resnet-ddp-ncclmeta.pt.trace.json.gz", 25, "rank0.json", "HTA", 20, 0.5),
    Case("nsys SQLite", "nsys/a100-transformer-nvtx.sqlite", 140, "rank0.sqlite", "`nsys stats`", 6, 1),
]


@dataclass(frozen=True)
class Cost:
    seconds: float
    memory: float
    """Peak resident bytes of the process and its children together."""
    busy_cores: float = 0

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.memory / MB:,.0f} MB"


def measure(command: list[object]) -> Cost:
    with tempfile.TemporaryFile() as log:
        began = time.perf_counter()
        process = subprocess.Popen([str(word) for word in command], stdout=log, stderr=log)
        seen, done = [0], threading.Event()

        def watch() -> None:
            while not done.wait(0.1):
                with suppress(psutil.Error):
                    top = psutil.Process(process.pid)
                    seen.append(sum(each.memory_info().rss for each in (top, *top.children(recursive=True))))

        watcher = threading.Thread(target=watch)
        watcher.start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds, process.returncode = time.perf_counter() - began, os.waitstatus_to_exitcode(status)
        done.set()
        watcher.join()
        if process.returncode:
            log.seek(0)
            sys.exit(f"{command} failed:\n{log.read().decode(errors='replace')[-2000:]}")
    return Cost(seconds, max(*seen, usage.ru_maxrss * 1024), (usage.ru_utime + usage.ru_stime) / seconds)


def typical(costs: list[Cost]) -> Cost:
    return Cost(statistics.median(cost.seconds for cost in costs), max(cost.memory for cost in costs))


def tiled(case: Case, copies: int, work: Path) -> Path:
    trace = work / f"{case.file_name}-x{copies}" / case.file_name
    if not trace.exists():
        trace.parent.mkdir(parents=True, exist_ok=True)
        unfinished = work / "unfinished"
        tool = [sys.executable, SHARED / "tools" / "tile_trace.py"]
        subprocess.run([*tool, SHARED / "traces" / case.source, unfinished, str(copies)], check=True)
        unfinished.rename(trace)
        os.sync()
    return trace


def ours(trace: Path, work: Path, again: bool = False) -> Cost:
    if not again:
        shutil.rmtree(work / "out", ignore_errors=True)
    cost = measure([sys.executable, "-m", "profsweep", "analyze", trace, "-o", work / "out"])
    assert (work / "out" / "report.html").stat().st_size
    return cost


def kernels_counted(work: Path) -> int:
    with (work / "out" / "summary.csv").open(newline="") as summary:
        return int(next(csv.DictReader(summary))["kernels"])


def run(case: Case, work: Path, repeats: int, large: bool) -> list[tuple[str, bool]]:
    trace = tiled(case, case.copies, work)
    command = case.peer_command(trace)
    ours(trace, work)  # warms the page cache for both, and compiles our modules
    pairs = [(ours(trace, work), measure(command)) for _ in range(repeats)]
    we, peer = (typical(list(costs)) for costs in zip(*pairs, strict=True))
    speed_up, share = peer.seconds / we.seconds, we.memory / peer.memory

    def described(trace: Path) -> str:
        return f"{case.title}, {trace.stat().st_size / MB:,.0f} MB, {kernels_counted(work):,} kernels"

    result = f"{speed_up:.1f} times as fast, in {share:.0%} of the memory"
    target = f"{case.speed_up:g} times, {case.memory_share:.0%}"
    met = speed_up >= case.speed_up and share <= case.memory_share
    rows = [(f"| {described(trace)} | {we} | {case.peer}: {peer} | {result} | {target} |", met)]
    if large:
        trace = tiled(case, 10 * case.copies, work)
        big = typical([ours(trace, work) for _ in range(repeats)])
        growth, share = big.seconds / we.seconds, big.memory / trace.stat().st_size
        result, target, met = f"{growth:.1f} times the time", "12 times", growth <= 12
        if trace.suffix == ".json":
            result, target, met = f"{result}, in {share:.0%} of the file's size", f"{target}, 100%", met and share < 1
        rows.append((f"| {described(trace)} | {big} | | {result} | {target} |", met))
    return rows


def of_xprof(work: Path, repeats: int) -> list[tuple[str, bool]]:
    trace = work / "xprof" / "rank0.xplane.pb"
    trace.parent.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor(1) as other:  # or this process's memory would count for those that it starts
        events = other.submit(tile, SHARED / "traces/xprof/v100-tf-bert.xplane.pb", trace, 60).result()

    def costs() -> list[Cost]:
        scripts = (sys.executable, READ_BY_US), (xprof_python(), READ_BY_XPROF), (xprof_python(), KERNEL_STATS)
        return [*(measure([python, "-c", code, trace]) for python, code in scripts), ours(trace, work)]

    read, theirs, summary, whole = (typical(list(own)) for own in zip(*(costs() for _ in range(repeats)), strict=True))
    reading, analysing = (
        f"{peer.seconds / we.seconds:.1f} times as fast" for we, peer in ((read, theirs), (whole, summary))
    )
    return [
        (
            f"| XProf, {events:,} events, only read | {read} | `ProfileData`: {theirs} | {reading} | 1 |",
            read.seconds <= theirs.seconds,
        ),
        (f"| The same, analysed | {whole} | XProf's kernel table alone: {summary} | {analysing} | |", True),
    ]


def of_ranks(source: str, ranks: int, work: Path) -> Path:
    """A folder in which each rank has the same real trace."""
    if not (folder := work / f"ranks-x{ranks}").exists():
        (work / "unfinished").mkdir()
        text = gzip.decompress((SHARED / "traces/kineto" / source).read_bytes())
        for rank in range(ranks):
            own = re.sub(rb'"rank": ?\d+', b'"rank": %d' % rank, text, count=1)
            (work / "unfinished" / f"rank{rank}.pt.trace.json.gz").write_bytes(gzip.compress(own, 1))
        (work / "unfinished").rename(folder)
    return folder


def many_ranks(work: Path) -> list[tuple[str, bool]]:
    folder = of_ranks("a100-resnet-ddp-ncclmeta.pt.trace.json.gz", 64, work)
    first, second = ours(folder, work), ours(folder, work, again=True)
    many = ours(of_ranks("dlrm-8rank/worker0.pt.trace.json.gz", 1024, work), work)
    share = second.seconds / first.seconds
    return [
        (f"| 64 ranks of a ResNet | {first} | | {first.busy_cores:.2f} cores busy | 1.6 |", first.busy_cores >= 1.6),
        (f"| The same again | {second} | | {share:.0%} of the first call's time | 25% |", share <= 0.25),
        (f"| 1,024 ranks of DLRM | {many} | | | 1,000 MB |", many.memory <= 1000 * MB),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3, help="the median time of so many runs is given")
    parser.add_argument("--small", action="store_true", help="leave out the inputs of ten times the size")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the inputs there for the next time")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package is compiled once, as the peers are
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])

    print("| Input | profsweep | Peer | Result | Target |\n|---|---|---|---|---|")
    missed = False
    with tempfile.TemporaryDirectory() as scratch:
        work = options.keep or Path(scratch)
        parts = [partial(run, case, work, options.repeats, not options.small) for case in CASES]
        for part in (*parts, partial(of_xprof, work, options.repeats), partial(many_ranks, work)):
            for row, met in part():
                print(row if met else f"{row} MISSED", flush=True)
                missed |= not met
    models = [line.partition(":")[2] for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line]
    print(f"\nTwo cores of {models[0].strip() if models else platform.machine()}, Python {platform.python_version()}.")
    sys.exit(int(missed))


if __name__ == "__main__":
    main()
