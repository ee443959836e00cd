"""Tables and findings from profiles of the stand-in SDK, whose graphs have known sizes: see poplar_engine.GRAPH."""

import json
import os
import shutil

import pytest

import profsweep
from profsweep.errors import ProfsweepError
from profsweep.postprocess.run_tables import analyse_paths
from tests.rig import poplar
from tests.rig.notices import figures_of, ids

TILES = 1472


@pytest.fixture
def sdk(monkeypatch):
    for name, value in poplar.enabled(os.environ["PATH"]).items():
        monkeypatch.setenv(name, value)


@pytest.fixture
def analysed(sdk, tmp_path):
    return lambda **graph: analyse_paths([poplar.make_profile(tmp_path, **graph).parent], {}, 100)


def finding(analysis, name):
    (row,) = analysis.tables["findings"].query("id == @name").to_dict("records")
    return row


def with_pva_lacking(tmp_path, monkeypatch, attribute):
    code = (poplar.SDK / "python/pva.py").read_text()
    (tmp_path / "pva.py").write_text(code.replace(f"{attribute}=", "renamed="))
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{poplar.SDK / 'python'}")


def test_tile_memory_is_that_of_the_fullest_tile(analysed):
    analysis = analysed(ipus=2, replicas=2, compute=[6000, 6000], more_on_tile_7_kb=62)
    mean = 310 + 62 / (2 * TILES)
    wanted = {"tile_peak_kb": 372, "tile_always_live_kb": 200, "tile_headroom_kb": 252, "tile_mean_kb": mean}
    wanted |= {"tile_memory_pct": 100 * 372 / 624, "tile_memory_imbalance_pct": 100 * (372 / mean - 1)}
    wanted |= {"tiles_out_of_memory": 0, "peak_memory_mb": (310 * TILES + 62) / 1024, "ipus": 2, "ipu_replicas": 2}
    assert {name: analysis.metrics[name] for name in wanted} == pytest.approx(wanted)
    tables = analysis.tables
    assert len(tables["ipu_tiles"]) == 2 * TILES
    assert list(tables["ipu_tiles"].iloc[0]) == [7, 0, 372, 252, 200, 162, 10]
    assert list(tables["ipu_devices"]["tile_peak_kb"]) == [372, 310]
    assert tables["ipu_memory"]["size_mb"].sum() == pytest.approx(tables["ipu_devices"]["memory_mb"].sum())
    # Thinned for the chart, both keep their peaks. Liveness is given for one replica, and counts twice.
    assert len(tables["ipu_tile_map"]) < 400 and tables["ipu_tile_map"]["peak_kb"].max() == 372
    assert len(tables["ipu_liveness"]) < 400 and tables["ipu_liveness"]["live_mb"].max() == 300 * 2 * TILES / 1024
    assert list(tables["ipu_variables"].iloc[0]) == ["fc1.weight", "always", 50 * 2 * TILES / 1024]


def test_cycles_are_those_of_the_main_programs_first_run(analysed):
    """Not of the run that loads the weights, nor of the second, which waits for the profile to be saved."""
    analysis = analysed()
    kinds = ("compute", "exchange", "sync", "host_io", "other")
    assert [analysis.metrics[f"ipu_{kind}_pct"] for kind in kinds] == [60, 20, 15, 5, 0]
    wanted = {"ipu_cycles": 10_000, "ipu_latency_ms_mean": 6, "ipu_latency_ms_max": 8, "ipu_samples_per_s": 100 / 0.006}
    assert {name: analysis.metrics[name] for name in wanted} == pytest.approx(wanted)
    assert (analysis.metrics["steps"], analysis.metrics["step_ms_max"], analysis.metrics["ipu_wait_pct"]) == (
        2,
        8,
        None,
    )
    sets = analysis.tables["ipu_compute_sets"]
    assert sets[["name", "calls", "cycles"]].to_numpy().tolist() == [
        ["conv1/Convolve", 1, 4000],
        ["fc1/MatMul", 1, 2000],
    ]
    assert analysis.tables["findings"].empty and analysis.warnings == []


def test_host_io_is_a_finding_as_large_as_its_share(analysed):
    assert finding(analysed(host=9500), "ipu_host_io")["saving_pct"] == 50


def test_idle_tiles_are_put_down_to_their_compute_set(analysed):
    analysis = analysed(busy_tiles=TILES // 4)
    assert (analysis.metrics["tile_balance_pct"], analysis.metrics["ipu_compute_pct"]) == (50, 30)
    found = finding(analysis, "ipu_imbalance")
    assert found["saving_pct"] == 30 and "conv1/Convolve, which keeps them 25% busy" in found["evidence"]


def test_an_uneven_pipeline_names_its_busiest_ipu(analysed):
    analysis = analysed(ipus=2, compute=[1200, 6000])
    assert analysis.metrics["tile_balance_pct"] == 100
    found = finding(analysis, "ipu_imbalance")
    assert found["saving_pct"] == 24 and "IPU 1 computes for 60% of its cycles, and IPU 0 for 12%" in found["evidence"]


@pytest.mark.parametrize(
    ("graph", "title", "advice"),
    [
        ({"more_on_tile_7_kb": 400}, "does not fit", "spread evenly"),
        ({"always_live_kb": 600}, "does not fit", "optimizer state off chip"),
        ({"passing_kb": 400}, "nearly full", "smaller micro-batch"),
    ],
)
def test_the_advice_on_tile_memory_follows_what_takes_it(analysed, graph, title, advice):
    found = finding(analysed(**graph), "ipu_tile_memory")
    assert title in found["title"] and advice in found["advice"]


def test_of_several_engines_one_that_does_not_fit_is_analysed(sdk, tmp_path):
    files = [poplar.make_profile(tmp_path), poplar.make_profile(tmp_path, "inference", passing_kb=500)]
    analysis = analyse_paths(files, {})
    assert (analysis.system["ipu_engine"], analysis.metrics["tiles_out_of_memory"]) == ("inference", TILES)


def test_a_folder_of_engines_is_one_run(sdk, tmp_path):
    poplar.make_profile(tmp_path / "report", "inference", compute=[300])
    poplar.make_profile(tmp_path / "report")
    results = profsweep.analyze(tmp_path / "report", tmp_path / "out")
    assert list(results.summary["ipu_compute_pct"]) == [60]


@pytest.mark.parametrize(
    ("attribute", "kept"), [("livenessProgramSteps", "ipu_cycles"), ("microseconds", "tile_peak_kb")]
)
def test_a_pva_that_lacks_an_attribute_costs_that_part_alone(analysed, tmp_path, monkeypatch, attribute, kept):
    with_pva_lacking(tmp_path, monkeypatch, attribute)
    analysis = analysed()
    assert analysis.metrics[kept] > 0
    assert ids(analysis.warnings) == ["ipu_profile_incomplete"]
    assert attribute in analysis.warnings[0].figures["problem"]


@pytest.mark.slow
def test_an_export_that_runs_out_of_time_keeps_the_memory(analysed, tmp_path, monkeypatch):
    code = (poplar.SDK / "python/pva.py").read_text()
    (tmp_path / "pva.py").write_text(
        code.replace("runs=[weights, *runs] if runs else []", "runs=iter(signal.pause, 1)")
    )
    with (tmp_path / "pva.py").open("a") as file:
        file.write("import signal\n")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{poplar.SDK / 'python'}")
    monkeypatch.setattr("profsweep.trace.popvision._EXPORT_SECONDS", 6)
    analysis = analysed()
    assert (analysis.metrics["tile_peak_kb"], analysis.metrics["ipu_cycles"]) == (310, None)
    assert "could not be read in time" in figures_of(analysis.warnings, "ipu_profile_incomplete")["problem"]


def test_without_the_sdk_a_bare_profile_is_a_clear_error(tmp_path):
    with pytest.raises(ProfsweepError, match=r"`pva` could not be imported .* with the SDK that wrote it"):
        profsweep.analyze(poplar.make_profile(tmp_path), tmp_path / "out")


def test_a_profile_that_pva_refuses_is_a_clear_error(sdk, tmp_path):
    (tmp_path / "profile.pop").write_text("not a profile" * 100)
    with pytest.raises(ProfsweepError, match=r"pva could not read it .*not a database"):
        profsweep.analyze(tmp_path / "profile.pop", tmp_path / "out")


@pytest.mark.parametrize(
    ("export", "cause"),
    [("{", "is damaged"), ({"format_version": 1}, "is damaged"), ({"format_version": 9}, "Upgrade")],
)
def test_a_damaged_or_newer_export_is_a_clear_error(tmp_path, export, cause):
    profile = poplar.make_profile(tmp_path / "raw")
    shutil.copytree(tmp_path / "raw", tmp_path / "ipu")
    (tmp_path / "ipu/training/profile.json").write_text(export if export == "{" else json.dumps(export))
    with pytest.raises(ProfsweepError, match=cause):
        analyse_paths([profile], {})
