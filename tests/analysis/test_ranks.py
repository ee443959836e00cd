import pytest

from tests.rig.made_traces import ALL_REDUCE, TorchTrace, analysed
from tests.rig.notices import told


def test_the_straggler_waits_least_whatever_each_clock_says(tmp_path):
    for rank, (clock, computing) in enumerate([(0, 20), (7_000_000, 80), (-9000, 50)]):
        trace = TorchTrace(distributedInfo={"rank": rank}).steps(clock, clock + 100, clock + 200)
        for start in (clock, clock + 100):
            trace.kernel(start + 2, start + computing, launch=start)
            trace.kernel(start + computing, start + 90, ALL_REDUCE, launch=start + 5)
        trace.range("gloo:barrier", clock + 91, clock + 92 + rank).save(tmp_path / f"{rank}.json")
    analysis = analysed(tmp_path)
    assert list(analysis.tables["ranks"]["wait_ms"]) == [0.12, 0, 0.06]
    assert (analysis.metrics["straggler_rank"], analysis.metrics["comm_wait_pct"]) == (1, 75)


def test_on_a_cpu_host_collectives_name_the_straggler(tmp_path):
    for rank, arrives in enumerate([70, 10]):
        trace = TorchTrace().steps(0, 100, 200)
        for start in (0, 100):
            trace.range("gloo:all_reduce", start + arrives, start + 90, tid=5 + start)
        trace.save(tmp_path / f"rank{rank}.json")
    analysis = analysed(tmp_path)
    assert (analysis.metrics["straggler_rank"], analysis.metrics["comm_wait_pct"]) == (0, 60)
    assert analysis.tables["collectives"][["name", "where", "wait_ms"]].values.tolist()[1] == [
        "all_reduce",
        "host",
        0.12,
    ]


def test_collectives_are_matched_only_within_their_process_group(tmp_path):
    for rank, length in enumerate([10, 15, 500, 500]):
        group = {"Process Group Name": "1", "Process Group Ranks": "[0, 1]" if rank < 2 else "[2, 3]"}
        sizes = {"Collective name": "allreduce", "In msg nelems": 100, "dtype": "BFloat16"}
        TorchTrace().kernel(0, length, "ncclDevKernel_Generic", **group, **sizes).save(tmp_path / f"rank{rank}.json")
    table = analysed(tmp_path).tables["collectives"]
    assert list(table["wait_ms"]) == [0, 0.005, 0, 0]
    assert set(zip(table["name"], table["bytes"], strict=True)) == {("all_reduce", 200)}


def test_ranks_that_recorded_different_collectives_name_no_straggler(tmp_path):
    TorchTrace().kernel(0, 10, ALL_REDUCE).save(tmp_path / "rank0.json")
    TorchTrace().kernel(0, 90, ALL_REDUCE).kernel(100, 110, ALL_REDUCE).save(tmp_path / "rank1.json")
    metrics = analysed(tmp_path).metrics
    assert (metrics["straggler_rank"], metrics["comm_wait_pct"]) == (None, None)


def test_a_step_takes_as_long_as_on_its_slowest_rank_and_ranks_meet_by_marker_number(tmp_path):
    TorchTrace().steps(0, 999, 1099, 1399, first=4).save(tmp_path / "rank0.json")
    TorchTrace().steps(0, 200, 400, 1399, first=5).save(tmp_path / "rank1.json")
    analysis = analysed(tmp_path, samples_per_step=4)
    steps = analysis.tables["steps"]
    assert steps[steps["selected"]][["marker", "rank", "step_ms"]].values.tolist() == [
        ["ProfilerStep#5", 1, 0.2],
        ["ProfilerStep#6", 0, 0.3],
    ]
    assert analysis.metrics["step_ms"] == 0.25
    assert analysis.metrics["samples_per_s"] == pytest.approx(8 / 400e-6)


def test_a_warning_names_the_ranks_that_have_it(tmp_path):
    for rank in range(3):
        text = TorchTrace(distributedInfo={"rank": rank, "world_size": 4}).kernel(0, 1).text()
        (tmp_path / f"{rank}.json").write_text(text[:-3] if rank == 1 else text)
    assert told(analysed(tmp_path).warnings) == [
        ("file_cut_short", {"where": "rank 1", "on_ranks": [1]}),
        ("ranks_not_traced", {"traced": 3, "ranks": 4}),
    ]
