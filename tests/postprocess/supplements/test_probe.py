import json

import pytest

from profsweep.errors import ProfsweepError
from profsweep.postprocess.run_tables import analyse_into
from profsweep.probe import protocol
from profsweep.results import migrations
from profsweep.results.record import RunRecord

MS = 10**6


def analysed(folder, *records):
    (folder / "probe").mkdir(exist_ok=True)
    for rank, record in enumerate(records):
        (folder / f"probe/rank{rank}.json").write_text(json.dumps({"format_version": 1, "rank": rank, **record}))
    return analyse_into(folder, RunRecord("run", "point", "none", samples_per_step=8), {})


def steps(*edges):
    return [(5 + number, start * MS, end * MS) for number, (start, end) in enumerate(edges)]


def test_timing_alone_gives_steps_without_validation_or_unfinished_time(tmp_path):
    phases = [("data", 0, 4 * MS), ("validation", 12 * MS, 42 * MS)]
    metrics = analysed(tmp_path, {"steps": steps((0, 10), (10, 50), (70, 80), (80, 90)), "phases": phases}).metrics

    assert [metrics[name] for name in ("steps", "step_ms_max", "samples_per_s", "data_wait_pct")] == [4, 10, 800, 10]


def test_the_straggler_is_the_rank_that_waits_least(tmp_path):
    def waiting(*ms):
        return {
            "steps": steps((0, 100), (100, 200)),
            "waits": [(n * 100 * MS, (n * 100 + t) * MS) for n, t in enumerate(ms)],
        }

    analysis = analysed(tmp_path, waiting(50, 30), waiting(10, 10), waiting(60, 40))

    assert analysis.tables["ranks"]["wait_ms"].tolist() == [60, 0, 80]
    assert (analysis.metrics["straggler_rank"], analysis.metrics["comm_wait_pct"]) == (1, 70)


def test_jitter_names_no_straggler(tmp_path):
    records = [{"steps": steps((0, 100)), "waits": [(0, ns)]} for ns in (3000, 9000)]

    assert analysed(tmp_path, *records).metrics["straggler_rank"] is None


def test_samples_that_were_cut_off_are_read_as_far_as_they_go(tmp_path):
    (tmp_path / "samples").mkdir()
    (tmp_path / "samples/gpu-GPU-a.csv").touch()
    (tmp_path / "samples/host-rank0.csv").write_text(
        "time_unix,host,cpu_s,memory_mb\n10,007,0,5\n12,007,1,7\n13,007,99"
    )
    metrics = analysed(tmp_path, {"host": "007", "start_unix": 10, "end_unix": 13, "steps": steps((0, 10))}).metrics

    assert (metrics["host_cpu_pct"], metrics["host_memory_mb"]) == (50, 7)


@pytest.mark.parametrize(
    ("record", "message"), [({"steps": "many"}, "is damaged"), ({"format_version": 99}, "Upgrade")]
)
def test_a_record_that_cannot_be_read_is_named(tmp_path, record, message):
    with pytest.raises(ProfsweepError, match=f"rank0.json.*{message}"):
        analysed(tmp_path, record)


@pytest.mark.parametrize(("lost", "data_wait_pct"), [([], 40), (["data_wait"], None)])
def test_a_figure_whose_hook_was_lost_within_the_window_is_empty(tmp_path, lost, data_wait_pct):
    record = {"steps": steps((0, 10), (10, 20)), "phases": [("data", 0, 8 * MS)], "lost": lost}
    analysis = analysed(tmp_path, record)

    assert (analysis.metrics["step_ms"], analysis.metrics["data_wait_pct"]) == (10, data_wait_pct)
    assert analysis.tables["steps"]["data_wait_ms"].isna().all() == bool(lost)
    assert ("data" in set(analysis.tables["phases"]["phase"])) != bool(lost)
    assert ("data_loading" in set(analysis.tables["findings"]["id"])) != bool(lost)


def test_no_straggler_is_named_once_a_rank_has_lost_its_waits(tmp_path):
    records = [{"steps": steps((0, 100)), "waits": [(0, ms * MS)], "lost": ["waits"] * (ms < 50)} for ms in (10, 90)]

    assert analysed(tmp_path, *records).metrics["straggler_rank"] is None


def test_a_job_writes_todays_format():
    assert protocol.FORMAT_VERSION == migrations.FORMAT_VERSION
