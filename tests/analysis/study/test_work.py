"""Brought traces have a winner only where they show the same work."""

import profsweep
from profsweep.postprocess.study_tables import collect
from tests.rig.made_results import finding, run, write_study
from tests.rig.notices import figures_of


def trace(name, step_ms, kernels, **more):
    rows = [{"name": kernel, "calls": calls, "total_ms": 5.0, "blocks": blocks} for kernel, calls, blocks in kernels]
    tables = {"kernels": rows, "findings": finding("launch_bound", step_ms)}
    metrics = {"compute_pct": 50, **more.pop("metrics", {})}
    return run({}, step_ms, point=name, metrics=metrics, tables=tables, **{"profiler": "nsys", **more})


def collected(folder, *traces):
    return collect(write_study(folder, traces, from_traces=True))


def test_other_kernels_other_counts_other_sizes_or_another_profiler_leave_no_winner(tmp_path):
    result = collected(
        tmp_path,
        trace("a", 10, [("gemm", 10, 64)]),
        trace("b", 20, [("conv", 10, 64)]),
        trace("c", 30, [("gemm", 20, 64)]),
        trace("d", 40, [("gemm", 10, 128)]),
        trace("e", 50, [("gemm", 10, 64)], profiler="torch"),
    )
    assert result.answer == ["There is no winner: no two of these traces show the same work under the same profiler."]
    assert result.points["place"].isna().all()
    assert [fix["saving_pct"] for fix in result.first_fixes] == [10, 20, 30, 40, 50]


def test_equal_launches_or_equal_arithmetic_are_the_same_work(tmp_path):
    result = collected(
        tmp_path,
        trace("slow", 20, [("gemm", 10, 64)]),
        trace("fast", 10, [("gemm", 10, 64)]),
        trace("fp32", 60, [("sgemm", 10, 64)], metrics={"gflop_per_step": 7}),
        trace("bf16", 30, [("hgemm", 10, 32)], metrics={"gflop_per_step": 7}),
        trace("alone", 1, [("copy", 10, 1)]),
    )
    assert [answer.splitlines()[0] for answer in result.answer] == [
        "For the 2 traces of the same work as slow, fast is fastest.",
        "For the 2 traces of the same work as fp32, bf16 is fastest.",
    ]
    assert figures_of(result.cautions, "settings_of_other_work") == {"settings": ["alone"]}


def test_of_real_traces_only_the_two_of_one_resnet_are_ranked(shared, tmp_path):
    names = ("v100-resnet50-workers0", "v100-resnet50-workers4", "mi300-resnet-ddp")
    result = profsweep.analyze([next(shared.glob(f"traces/kineto/{name}*")) for name in names], tmp_path / "out")
    (answer,) = result.answer
    assert "v100-resnet50-workers4-2021 is fastest" in answer
    assert list(result.points["place"].fillna(0)) == [2, 1, 0]
