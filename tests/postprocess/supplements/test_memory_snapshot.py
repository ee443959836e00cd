import os
import pickle

import pytest

import profsweep
from tests.rig.made_traces import TorchTrace, analysed
from tests.rig.notices import ids

MB = 2**20


def test_a_real_snapshot_gives_its_exact_peak_and_the_users_lines(shared, tmp_path):
    results = profsweep.analyze([shared / "traces/memory/windows-transformer.pickle"], tmp_path / "out")

    (row,), table = results.summary.to_dict("records"), results.table("allocations")
    assert (row["status"], row["peak_memory_mb"] * MB, row["reserved_memory_mb"] * MB) == (
        "ok",
        pytest.approx(13923997700, abs=100),  # the summary is rounded
        14180941824,
    )
    assert round(table["mb"].sum() * MB) == 13923997700
    assert table["file"].dropna().str.contains("cs336").all()


def at(line):
    return [
        {"filename": "/env/site-packages/torch/a.py", "line": 1, "name": "f"},
        {"filename": "/m.py", "line": line, "name": "g"},
    ]


def snapshot():
    """On the second GPU: 1 MB from before the history that stays, 2 that are freed in it, and 8 that come and go."""
    blocks = [{"size": 2 * MB, "requested_size": MB, "state": "active_allocated", "frames": at(1)}]
    history = [
        {"action": "alloc", "addr": 100, "size": 8 * MB, "frames": at(2)},
        {"action": "free_requested", "addr": 100, "size": 8 * MB},
        {"action": "free_completed", "addr": 200, "size": 2 * MB, "frames": at(3)},
        {"action": "oom", "size": 99 * MB, "device_free": 0},
        {"action": "free_completed", "addr": 100, "size": 8 * MB},
    ]
    segments = [{"device": 1, "address": 0, "total_size": 20 * MB, "blocks": blocks}]
    return pickle.dumps({"segments": segments, "device_traces": [[], history]})


def test_a_history_that_begins_midway_is_anchored_to_the_end(tmp_path):
    (tmp_path / "any name").write_bytes(snapshot())

    analysis = analysed(tmp_path / "any name")

    assert analysis.metrics["peak_memory_mb"] == 11
    assert analysis.tables["allocations"][["line", "mb"]].fillna(0).to_numpy().tolist() == [[2, 8], [0, 2], [1, 1]]


class Runs:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_nothing_in_a_pickle_is_run(tmp_path):
    (tmp_path / "a.pickle").write_bytes(pickle.dumps({"segments": [Runs(tmp_path / "ran")]}))

    with pytest.raises(profsweep.ProfsweepError, match=r"it would run posix\.mkdir"):
        analysed(tmp_path / "a.pickle")
    assert not (tmp_path / "ran").exists()


def test_a_damaged_snapshot_beside_a_trace_is_a_warning_and_alone_an_error(tmp_path):
    (tmp_path / "a.pickle").write_bytes(snapshot()[:-20])
    TorchTrace().steps(0, 100, 200).op("aten::mm", 1, 9).save(tmp_path / "a.pt.trace.json")

    assert "snapshot_left_out" in ids(analysed(tmp_path).warnings)
    with pytest.raises(profsweep.ProfsweepError, match="damaged or not a PyTorch memory snapshot"):
        analysed(tmp_path / "a.pickle")
