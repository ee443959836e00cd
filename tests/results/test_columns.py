import csv
import os
import pickle
import re
import runpy
import shutil

import profsweep
from profsweep import paths
from profsweep.results import columns
from profsweep.results.files import write_record
from profsweep.results.watched import ANALYSED
from tests.rig import poplar
from tests.rig.dlprof import reports
from tests.rig.made_traces import SGEMM, TorchTrace, ncu_table
from tests.rig.studies import without_snakemake

UNITS = {"pct": "%", "ms": "ms", "us": "µs", "kb": "KB", "mb": "MB", "w": "W", "c": "°C"}


@without_snakemake()
def test_every_column_that_is_written_is_declared_and_no_other(tmp_path, monkeypatch):
    for name, value in poplar.enabled(os.environ["PATH"]).items():
        monkeypatch.setenv(name, value)
    gpu = TorchTrace().steps(0, 100, 200).op("aten::mm", 1, 9).kernel(10, 20, launch=2).save(tmp_path / "gpu/t.json")
    dlprof = reports.write(tmp_path / "dlprof", *reports.texts())
    ipu = poplar.make_profile(tmp_path / "ipu/raw").parents[2]
    write_record(ipu / "ipu/processes-0.json", {})
    write_record(ipu / "run.json", {})
    (snapshot := tmp_path / "memory.pickle").write_bytes(pickle.dumps({"segments": []}))
    (gpu.parent / "ncu.csv").write_text(ncu_table({SGEMM: {"sm": 50}}))
    study = shutil.copytree(paths.ROOT / "tests/released/v0_1_0/study", tmp_path / "study")
    folders = [
        profsweep.analyze([gpu.parent, dlprof, ipu, snapshot], tmp_path / "out").folder,
        profsweep.run(study, quiet=True).folder,
    ]

    written = set()
    for path in (path for folder in folders for path in [*folder.glob("*.csv"), *folder.glob("runs/*/*.csv")]):
        with path.open(newline="") as file:
            written |= {
                (path.stem, "param.*" if name.startswith("param.") else name) for name in next(csv.reader(file))
            }
    tables = [table for table, entry in columns.source().items() if "row" in entry]
    tables = [table for table in tables if not table.startswith(("tuning", "scaling"))]
    tables = [table for table in tables if f"{table}.csv" not in ANALYSED or table == "findings"]  # see tests/watch
    declared = {(table, name) for table in tables for name in columns.of(table)}
    assert sorted(written - declared) == [], "declare these in results/columns.yaml"
    not_averaged = {("points", name) for name in ("timing_source", "straggler_rank", "dlprof_iterations")}
    # These come from the sandbox of a new capture: see tests/capture/sandbox.
    of_sandbox = ("checkpoint_file_system", "diverted_files")
    declared = {pair for pair in declared if pair[0] != "writes" and pair[1] not in of_sandbox}
    assert sorted(declared - written - not_averaged) == [("dlprof_kernels", "type")]


def test_a_unit_in_a_columns_name_is_its_declared_unit():
    for name, column in columns.every().items():
        assert {UNITS[part] for part in name.split("_") if part in UNITS} <= {column.unit}, name


def test_a_meaning_does_not_lean_on_the_one_before_it_since_a_tip_shows_it_alone():
    meanings = {column.meaning for table in columns.source() for column in columns.of(table).values()}
    assert [text for text in meanings if re.search(r"^(The same|That|Those) |likewise|of them\b", text)] == []


def test_the_manuals_table_of_columns_is_current():
    page = runpy.run_path(str(paths.ROOT / "docs/columns.py"))["page"]()
    assert page == (paths.ROOT / "docs/columns.md").read_text(), "run `make docs`"
