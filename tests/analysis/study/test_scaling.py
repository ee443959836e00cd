import pytest

from profsweep.analysis.study.ranking import rankings
from profsweep.analysis.study.scaling import growth
from profsweep.postprocess.load_results import load_study
from profsweep.postprocess.study_tables import collect
from tests.rig.made_results import run, write_study


def efficiencies(folder, runs):
    return list(collect(write_study(folder, runs)).points["scaling_efficiency_pct"])


def sized(params, step_ms, gpus, nodes=1, batch=8):
    return run(params, step_ms, samples_per_step=batch * gpus * nodes, resources={"gpus": gpus, "nodes": nodes})


def test_efficiency_is_against_the_smallest_job_with_the_same_other_settings(tmp_path):
    times = {(4, 8): 12.5, (2, 8): 10, (4, 16): 40, (2, 16): 20}
    runs = [sized({"n": n, "batch": batch}, ms, n, batch=batch) for (n, batch), ms in times.items()]
    assert efficiencies(tmp_path, runs) == pytest.approx([80, 100, 50, 100])


def test_axes_that_move_together_set_the_size_together(tmp_path):
    shapes = [(1, 1, 10), (4, 2, 20)]
    runs = [sized({"job.gpus": gpus, "job.nodes": nodes}, ms, gpus, nodes) for gpus, nodes, ms in shapes]
    assert efficiencies(tmp_path, runs) == pytest.approx([100, 50])


def test_there_is_no_efficiency_without_samples_or_without_a_second_size(tmp_path):
    unknown = [run({"n": n}, 10, resources={"gpus": n}) for n in (1, 2)]
    one_size = [sized({"x": x}, 10, 2) for x in (1, 2)]
    for name, runs in {"unknown": unknown, "one_size": one_size}.items():
        assert efficiencies(tmp_path / name, runs) == pytest.approx([float("nan")] * 2, nan_ok=True)


def test_growth_follows_each_setting_along_the_axis(tmp_path):
    figures = {(1, "a"): (10, 100), (1, "b"): (20, 100), (4, "a"): (35, 250), (4, "b"): (40, None)}
    runs = [run({"rollout": r, "x": x}, ms, metrics={"peak_memory_mb": mb}) for (r, x), (ms, mb) in figures.items()]
    study = load_study(write_study(tmp_path, runs, compare_within=["rollout"]))
    grown = [(one.series, round(one.time_ratio, 6), one.memory_ratio) for one in growth(study, rankings(study))]
    assert grown == [("x=a", 1, 1), ("x=a", 3.5, 2.5), ("x=b", 1, 1), ("x=b", 2, None)]
