"""`scale` over two Slurm nodes, on a program whose serial part is known."""

import shutil
import subprocess

import pandas as pd
import pytest

from tests.rig.captures import PROGRAMS

CONFIG = """\
command: python serial_part.py
resources: {nodes: 2, tasks_per_node: 2, gpus: 0, cpus: 4, mem_gb: 4}
env: {OMP_NUM_THREADS: 1}
total: {epochs: 170}
capture: {ahead_seconds: 10}
"""


def test_the_efficiency_of_a_program_with_a_serial_part_is_recovered(slurm, tmp_path):
    shutil.copy(PROGRAMS / "serial_part.py", tmp_path)
    (tmp_path / "config.yaml").write_text(CONFIG)

    done = subprocess.run(
        ["profsweep", "scale", "--slurm"], cwd=tmp_path, env=slurm.env, capture_output=True, text=True
    )

    print(done.stdout)
    assert done.returncode == 0, done.stderr
    table = pd.read_csv(tmp_path / "results/scaling.csv")
    assert table[["nodes", "ranks", "kind"]].to_numpy().tolist() == [
        [1, 1, "strong"],
        [1, 2, "strong"],
        [2, 4, "strong"],
    ]
    assert table["other_pct"].tolist() == pytest.approx([0, 8.6, 22], abs=3)
    assert table["efficiency_pct"].tolist() == pytest.approx([100, 91.4, 77.9], abs=6)
    assert "takes 2 jobs" in (tmp_path / "results/runs/scale--ranks-1_none/analysis.json").read_text()
    assert all((tmp_path / f"results/scaling.{kind}").stat().st_size for kind in ("svg", "pdf", "md", "tex"))
