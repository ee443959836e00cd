"""What docs/architecture.md says an addition takes, tried on a copy of the package."""

import csv
import json
import os
import re
import shutil
import subprocess

from profsweep import paths

FORMAT = """
from profsweep.trace.model import Trace, Work, WorkKind

FORMAT = "a list of kernels"
SUFFIXES = (".kernels",)

def recognises(path, alone):
    return path.suffix in SUFFIXES

def read(path, tools):
    starts, ends = zip(*(map(int, line.split()) for line in path.read_text().splitlines()))
    yield Trace("toy", ["sgemm"], Work.of(start_ns=starts, end_ns=ends, kind=WorkKind.KERNEL, name=0, device=0))
"""
SUPPLEMENT = """
import pandas as pd

def claims(path):
    return path.suffix == ".fans"

def add(analysis, files, context):
    speeds = [float(file.read_text()) for file in files]
    analysis.tables["fans"] = pd.DataFrame({"fan": [file.stem for file in files], "fan_rpm": speeds})
    analysis.metrics["fan_rpm"] = max(speeds)
"""
TABLE = """
import pandas as pd

def of_rank(rank, activities):
    return {"longest": pd.DataFrame({"longest_ms": [rank.duration_ns.max() / 1e6]})}

def of_run(frames):
    return {"longest": frames["longest"]}
"""
COLUMNS = """
fans:
  row: fan
  columns:
    fan: {type: text, label: Fan, meaning: Its name.}
    fan_rpm:
longest:
  row: rank
  columns: {rank: , longest_ms: {unit: ms, label: Longest, meaning: The longest kernel.}}
"""
FIGURE = "    fan_rpm: {label: Fan speed, meaning: The fastest fan., terminal: [1.5, fan rpm]}\n"


def test_a_format_a_supplement_and_a_table_take_one_file_each(tmp_path):
    for folder in ("workflow", "templates"):
        shutil.copytree(paths.ROOT / folder, tmp_path / folder)
    package = tmp_path / "workflow/profsweep"
    (package / "trace/readers/toy.py").write_text(FORMAT)
    (package / "postprocess/supplements/fans.py").write_text(SUPPLEMENT)
    (package / "analysis/tables/longest.py").write_text(TABLE)
    declared = (package / "results/columns.yaml").read_text().replace("    gpus: {type", f"{FIGURE}    gpus: {{type", 1)
    (package / "results/columns.yaml").write_text(declared + COLUMNS)
    (tmp_path / "both").mkdir()
    (tmp_path / "both/a.kernels").write_text("1000000 3000000\n4000000 5000000")
    (tmp_path / "both/007.fans").write_text("1200")

    script = """
import profsweep, profsweep.report.terminal as terminal
results = profsweep.analyze(["both", "both/a.kernels", "both/007.fans"], "out")
terminal.print_study(results)
print(results.table("fans").values.tolist(), results.table("longest").values.tolist())
"""
    env = os.environ | {"PYTHONPATH": str(tmp_path / "workflow")}
    done = subprocess.run(["python", "-c", script], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    with (tmp_path / "out/summary.csv").open(newline="") as file:
        rows = [
            [row[name] for name in ("run", "status", "profiler", "idle_pct", "fan_rpm")] for row in csv.DictReader(file)
        ]
    assert rows == [
        ["both", "ok", "toy", "25.0", "1200.0"],
        ["a", "ok", "toy", "25.0", ""],
        ["007.fans", "ok", "fans", "", "1200.0"],
    ]
    assert "[['both', '007', 1200.0], ['007.fans', '007', 1200.0]] [['both', 0, 2.0], ['a', 0, 2.0]]" in done.stdout
    assert "rpm" in done.stdout
    assert "The fastest fan." in (tmp_path / "out/report.html").read_text()


KIND = """
from ..window import Window
from .common import Hold, Record, Skip

def stages(schedule):
    window, length = Window(schedule.probe), schedule.probe.job.capture.toy_steps
    return [Skip(schedule, window, 7), Record(schedule, window, length), Hold(schedule)]
"""
OPTION = '    toy_steps: int = option(1, {"type": "integer", "minimum": 1, "title": "Steps of the toy run"})\n'


def test_a_kind_of_run_takes_one_file_and_an_option_one_line(tmp_path):
    for folder in ("workflow", "templates", "envs"):
        shutil.copytree(paths.ROOT / folder, tmp_path / folder)
    probe = tmp_path / "workflow/profsweep/probe"
    (probe / "stages/toy.py").write_text(KIND)
    declared = (probe / "job.py").read_text().replace("class Capture:\n", f"class Capture:\n{OPTION}")
    (probe / "job.py").write_text(
        declared.replace('    kind: str = ""\n    """The kind of', '    kind: str = "toy"\n    """')
    )
    (tmp_path / "loop.py").write_text("import sys\nwhile True: sys.profsweep_step()")
    (tmp_path / "config.yaml").write_text("command: python loop.py\nprofilers: none\ncapture: {toy_steps: 3}")

    script = "import profsweep; print(profsweep.plan('.')['script'][0])"
    env = os.environ | {"PYTHONPATH": str(tmp_path / "workflow"), "PROFSWEEP_OUT": str(tmp_path / "out")}
    job = subprocess.check_output(["python", "-c", script], cwd=tmp_path, env=env, text=True)
    job = re.sub(r"(?m)^profsweep_runtime=.*$", f"profsweep_runtime={probe.parent}", job)
    (tmp_path / "job.sh").write_text(job)
    subprocess.run(["bash", tmp_path / "job.sh"], env=env, check=True)

    assert [step[0] for step in json.loads((tmp_path / "out/probe/rank0.json").read_text())["steps"]] == [7, 8, 9]
