"""A large file that is opened for writing is not copied, and the job still reads back what it writes."""

import fcntl
import os
import sqlite3
import subprocess

import h5py
import numpy as np

from profsweep.capture.sandbox import layer
from tests.rig.sandbox import tree

MB = 1 << 20
ROWS = 5 * MB  # of 4 bytes


def disk_mb(folder):
    return sum(path.lstat().st_blocks for path in folder.rglob("*")) * 512 / MB


def run_unchanged(box, code):
    before = tree(box.study)
    said = box.python(code)
    assert tree(box.study) == before
    assert disk_mb(layer.folder(box.out)) < 1
    return said.split()


def test_hdf5_opens_it_for_appending_while_a_real_run_holds_its_lock(box):
    with h5py.File(box.study / "data.h5", "w", libver="latest") as file:
        file["x"] = np.arange(ROWS, dtype="i4")
    code = """
        import h5py
        with h5py.File("data.h5", "a") as file:
            file["x"][1_000_000], file["new"] = -1, [7]
        with h5py.File("data.h5") as file:
            print(*file["x"][999_999:1_000_002], file["x"][-1], file["new"][0])
    """
    with (box.study / "data.h5").open() as held:
        fcntl.flock(held, fcntl.LOCK_SH)
        assert run_unchanged(box, code) == ["999999", "-1", "1000001", str(ROWS - 1), "7"]
    assert box.close() == {"data.h5": ("changed", "diverted")}


def test_workers_fill_a_memory_map_side_by_side(box):
    np.save(box.study / "cache.npy", np.ones(ROWS, "i4"))
    code = """
        import os, numpy as np
        cache = np.load("cache.npy", mmap_mode="r+")
        for worker in (2, 3):
            if not os.fork():
                cache[worker] = worker
                os._exit(0)
        os.wait(), os.wait()
        cache[-1] = 9
        cache.flush()
        again = np.load("cache.npy")
        print(*again[:5], again[-1], *cache[:5])
    """
    assert run_unchanged(box, code) == list("11231911231")


def test_sqlite_changes_it_in_a_transaction(box):
    with sqlite3.connect(box.study / "runs.db") as database:
        database.executescript("create table t(a, b); insert into t values(1, zeroblob(20000000)); create table u(a)")
    code = """
        import sqlite3
        with sqlite3.connect("runs.db") as database:
            database.execute("insert into u values(5)")
        again = sqlite3.connect("runs.db")
        print(*again.execute("select a from u").fetchone(), *again.execute("pragma integrity_check").fetchone())
    """
    assert run_unchanged(box, code) == ["5", "ok"]


def test_a_long_log_is_appended_to_and_a_checkpoint_overwritten(box):
    for name in ("train.log", "last.pt"):
        (box.study / name).write_bytes(b"old\n" * ROWS)
    script = (
        "echo new >>train.log; tail -n2 train.log; sed -n '$=' train.log; touch last.pt; echo x >last.pt; cat last.pt"
    )
    code = f"import os; os.system({script!r})"
    assert run_unchanged(box, code) == ["old", "new", str(ROWS + 1), "x"]


def test_opening_many_files_without_writing_copies_a_bounded_amount_and_changes_none(far_box):
    for number in range(40):
        subprocess.run(["truncate", "--size=15M", far_box.study / str(number)], check=True)
    far_box.python("[open(str(number), 'r+b').read(1) for number in range(40)]")
    assert disk_mb(layer.folder(far_box.out)) < 260
    assert far_box.close() == {}
    assert sorted(os.listdir(far_box.out)) == ["job.log", "writes.csv"]
