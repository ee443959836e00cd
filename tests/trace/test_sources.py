import gzip
import sqlite3

import h5py
import pytest

from profsweep import ProfsweepError
from tests.rig.made_traces import TorchTrace, traces_of
from tests.rig.notices import told


def ranks(folder, files):
    for name, rank in files.items():
        TorchTrace(**{} if rank is None else {"distributedInfo": {"rank": rank}}).kernel(0, 1).save(folder / name)
    return {trace.source: trace.rank for trace in traces_of(folder)}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"rank0.json": 7, "rank1.json": 3}, [7, 3]),
        ({"a.rank-12.json": None, "b_rank3.json": None}, [12, 3]),
        ({"worker10.json": None, "worker2.json": None}, [1, 0]),
        ({"a.json": None, "rank0.json": None}, [1, 0]),
        ({"rank0.json": 0, "rank1.json": 0}, [0, 1]),
    ],
)
def test_a_rank_is_the_stated_one_else_the_named_one_else_the_next(tmp_path, files, expected):
    assert ranks(tmp_path, files) == dict(zip(files, expected, strict=True))


def test_two_captures_of_one_rank_are_both_kept_with_a_warning(tmp_path):
    assert ranks(tmp_path, {"a.json": 0, "b.json": 0}) == {"a.json": 0, "b.json": 1}
    assert told(traces_of(tmp_path)[1].warnings) == [("rank_claimed_twice", {"stated": 0, "shown": 1})]


def test_other_files_in_a_folder_are_passed_over_but_a_broken_trace_is_not(tmp_path):
    (tmp_path / "config.json").write_text('{"lr": 1}')
    (tmp_path / "notes.txt").write_text("[1] read me")
    with h5py.File(tmp_path / "weights.h5", "w") as weights:
        weights["layer"] = [1]
    assert ranks(tmp_path, {"rank0.json": None}) == {"rank0.json": 0}
    (tmp_path / "rank1.pt.trace.json").touch()
    with pytest.raises(ProfsweepError, match=r"rank1\.pt\.trace\.json is empty"):
        traces_of(tmp_path)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"hello", "not a trace"),
        (b'{"lr": 1}', "no list of traceEvents"),
        (b'{"traceEvents": []}', "no operators, calls or kernels"),
        (b"[1, 2, 3]", "no operators, calls or kernels"),
        (b'{"traceEvents": [{"ph": "X", "na', "ends before its first event"),
        (gzip.compress(b"hello", mtime=0), "not a trace"),
        (b"\x1f\x8b" + bytes(50), "damaged"),
        (b"SQLite format 3\0" + bytes(200), "damaged"),
    ],
)
def test_what_cannot_be_read_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "input").write_bytes(content)
    with pytest.raises(ProfsweepError, match=f"input.*{cause}"):
        traces_of(tmp_path / "input")


def test_another_database_is_not_taken_for_an_empty_capture(tmp_path):
    sqlite3.connect(tmp_path / "t.sqlite").execute("CREATE TABLE runs (id)").connection.close()
    with pytest.raises(ProfsweepError, match="not an export of Nsight Systems"):
        traces_of(tmp_path / "t.sqlite")


def test_a_folder_of_folders_is_not_merged_into_one_run(tmp_path):
    TorchTrace().kernel(0, 1).save(tmp_path / "first" / "t.json")
    with pytest.raises(ProfsweepError, match=r"holds no trace.*first"):
        traces_of(tmp_path)
