"""What the pipeline itself costs, beside plain Snakemake and a bare profiler command.

    python -m benchmarks.pipeline

Starts the tests' Slurm cluster, so it needs root, Slurm and nsys. Run it on an idle machine.
"""

import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import profsweep
from profsweep.results.record import RunRecord
from profsweep.study import plan
from profsweep.study.settings import config
from tests.rig.slurm import Cluster
from tests.rig.waiting import wait_for

TRIES = 3
PLAIN_SNAKEFILE = """
rule all:
    input: expand("analysed/{{n}}", n=range({runs}))
rule capture:
    output: touch("captured/{{n}}")
rule analyse:
    input: "captured/{{n}}"
    output: touch("analysed/{{n}}")
"""
# It ends by itself one step after the default window, so that the bare profiler does the same work.
SHORT_PROGRAM = """
import torch
model = torch.nn.Linear(512, 512)
optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
for _ in range(16):
    model(torch.ones(256, 512)).sum().backward()
    optimizer.step()
"""


def seconds(command: list[str], folder: Path, env: dict[str, str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, cwd=folder, env=env, check=True, capture_output=True)
    return time.perf_counter() - start


def median_seconds(command: list[str], folder: Path, env: dict[str, str]) -> float:
    return statistics.median(seconds(command, folder, env) for _ in range(TRIES))


def study(folder: Path, text: str) -> Path:
    profsweep.init(folder)
    (folder / "config.yaml").write_text(text)
    return folder


def sweep(runs: int) -> str:
    return f"command: python train.py --epochs 1{{{{ n }}}}\nprofilers: torch\nsweep: {{n: {list(range(runs))}}}"


def plain(folder: Path, runs: int) -> Path:
    folder.mkdir()
    (folder / "Snakefile").write_text(PLAIN_SNAKEFILE.format(runs=runs))
    return folder


def dry_run(root: Path, cluster: Cluster) -> tuple[str, float, float]:
    command = ["snakemake", "-n", "-q"]
    ours, peer = study(root / "large", sweep(1000)), plain(root / "large-plain", 1000)
    return "`snakemake -n -q`, 1,000 runs", *(median_seconds(command, f, cluster.env) for f in (ours, peer))


def finished_study(root: Path, cluster: Cluster) -> tuple[str, float, float]:
    """One real capture stands for each of the hundred."""
    command, ours = ["snakemake", "--profile", "slurm"], study(root / "finished", sweep(1))
    seconds(command, ours, cluster.env)
    (ours / "config.yaml").write_text(sweep(100))
    first, *others = plan.make(config.load(ours, ours / "config.yaml"), ours / "results").runs
    real = ours / "results/runs" / first.name
    for spec in others:
        copy = shutil.copytree(real, real.with_name(spec.name))
        own = {key: getattr(spec.record, key) for key in ("run", "point", "params", "fingerprint")}
        replace(RunRecord.load(real), **own).save(copy)
    peer = plain(root / "finished-plain", 100)
    seconds(["snakemake", "-c1"], peer, cluster.env)

    before = len(cluster.run("squeue", "-h", "--states=all").splitlines())
    times = median_seconds(command, ours, cluster.env), median_seconds(["snakemake", "-c1"], peer, cluster.env)
    submitted = len(cluster.run("squeue", "-h", "--states=all").splitlines()) - before
    return f"A finished study of 100 runs again ({submitted} jobs submitted)", *times


def allocation(root: Path, cluster: Cluster) -> tuple[str, float, float]:
    def held(job: str) -> int:
        ended = ("sacct", "-XnP", "--format=State,ElapsedRaw", f"--jobs={job}")
        return int(wait_for(lambda: cluster.run(*ended).partition("COMPLETED|")[2], f"job {job} in sacct"))

    folder = study(root / "held", "command: python short.py\nprofilers: nsys")
    (folder / "short.py").write_text(SHORT_PROGRAM)
    bare = "nsys profile --trace=nvtx,cuda,cudnn,cublas --sample=none --force-overwrite=true -o bare python short.py"
    ours, peer = [], []
    for _ in range(TRIES):
        seconds(["snakemake", "--profile", "slurm", "--forceall"], folder, cluster.env)
        ours.append(held(RunRecord.load(folder / "results/runs/default_nsys").slurm_job))
        peer.append(held(cluster.run("sbatch", "--parsable", "--wait", f"--chdir={folder}", f"--wrap={bare}")))
    return "Allocation held by one nsys capture", statistics.median(ours), statistics.median(peer)


def main() -> None:
    if reason := Cluster.missing():
        sys.exit(f"This benchmark {reason}.")
    cluster = Cluster(Path(tempfile.mkdtemp(prefix="slurm-")))
    try:
        cluster.start()
        print("| | profsweep | Peer |\n|---|---|---|")
        with tempfile.TemporaryDirectory() as root:
            for measure in (dry_run, finished_study, allocation):
                print("| {} | {:.1f} s | {:.1f} s |".format(*measure(Path(root), cluster)), flush=True)
    finally:
        cluster.stop()


if __name__ == "__main__":
    main()
