"""The report claims no more than its runs show."""

import pandas as pd
import pytest

import profsweep
from profsweep.postprocess.study_tables import collect
from profsweep.report import page as page_module
from profsweep.results import columns
from tests.report.pages import PATIENCE_MS, RESNET, column, draw_every_chart, expect, panel, point_at
from tests.rig.made_results import finding, run, write_study


def tile(page, name):
    return panel(page, "Scorecard").locator(".tile", has_text=name)


def test_unrelated_traces_have_no_winner_but_each_its_first_fix_and_a_place_in_the_charts(visit, traces):
    page = visit(traces.report)
    expect(page.locator("h1")).to_contain_text("There is no winner")
    expect(panel(page, "Ranking")).to_have_count(0)
    fixes = panel(page, "What to fix first in each trace")
    expect(column(fixes)).to_have_text(list(traces.summary["run"]))
    mnist = traces.summary.set_index("run").loc["a100-mnist-amp-gpumetrics"]
    expect(fixes.locator("tr", has_text=mnist.name)).to_contain_text(f"Waiting for data{mnist['data_wait_pct']:.1f}")
    for title in ("Metrics", "Where the GPU's time goes"):
        chart = panel(page, title).locator(".chart").first
        chart.scroll_into_view_if_needed()
        expect(chart.locator(".ytick")).to_contain_text(["dlrm-8rank", mnist.name])

    visit(traces.report, "#run=a100-resnet-ddp-ncclmeta")
    expect(tile(page, "Hide memory latency")).to_contain_text("The wait for data is unknown")
    expect(tile(page, "Hide memory latency").locator(".figure")).to_have_text("–unknown")  # noqa: RUF001
    expect(tile(page, "Occupancy")).to_contain_text("Estimated from launch shapes")

    visit(traces.report, f"#run={mnist.name}&tab=counters")
    counter = page.get_by_role("tabpanel").locator("tr", has_text="Tensor Active")
    expect(counter.locator("td").last).to_have_text("%")


def test_no_table_has_two_columns_under_one_heading():
    for table in columns.source():
        headings = [(one.label, one.unit) for one in columns.of(table).values()]
        assert [heading for heading in headings if headings.count(heading) > 1] == [], table


def test_the_winners_saving_is_the_unprofiled_one_and_a_failed_setting_leaves_no_trace_in_the_charts(visit, tmp_path):
    traced = finding("launch_bound", 20) + finding("data_loading", 14)
    runs = [
        run({"w": 0, "b": 8}, 20),
        run({"w": 0, "b": 16}, 21),
        run({"w": 4, "b": 8}, 10, tables={"findings": finding("data_loading", 37)}),
        run({"w": 4, "b": 8}, 16.9, profiler="torch", tables={"findings": traced}),
        run({"w": 99, "b": 77}, None, profiler="torch", status="failed", started="2026-01-01T00:00:00"),
    ]
    write_study(tmp_path, runs)
    (tmp_path / "runs/w-4_b-8_torch_1/raw").mkdir()
    (tmp_path / "runs/w-4_b-8_torch_1/raw/trace.json").touch()
    page = visit(report := collect(tmp_path).report)
    expect(page.locator(".finding .saving b")).to_have_text(["37%", "20%"])
    expect(page.locator("[data-finding=data_loading]")).to_contain_text("From w-4_b-8_none_1")
    expect(page.locator("[data-finding=launch_bound]")).to_contain_text("The profiler made this run 69% slower")
    expect(page.locator(".hero")).to_contain_text("Failed, and so without a result: w=99, b=77.")
    draw_every_chart(page)
    expect(panel(page, "Metrics").locator(".chart").first.locator(".xtick")).to_have_text(["0", "4"])
    expect(panel(page, "Metrics").locator(".legend > span")).to_have_text(["b=8", "b=16"])

    expect(panel(visit(report, "#run=w-4_b-8_torch_1"), "Guidance")).to_contain_text("runs/w-4_b-8_torch_1/raw")
    expect(visit(report, "#run=w-99_b-77_torch_1").locator("h1")).to_have_text("This run has no figures.")
    for text in ("/raw", "recommendation"):
        expect(page.locator("main")).not_to_contain_text(text)


def test_a_table_that_is_cut_keeps_whole_steps_and_says_which_are_missing(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(page_module, "RUNS_BYTES", 6000)
    launched = [
        {"step": step, "op": "mm", "kernel": f"k{n}", "kernel_id": n, "calls": 1, "total_ms": 1}
        for step in range(10)
        for n in range(30)
    ]
    by_rank = [{"rank": rank, "device": 0, "step": step} for rank in range(4) for step in range(8)]
    made = run({}, 10, tables={"step_kernels": launched, "device_steps": by_rank})
    page = visit(
        collect(write_study(tmp_path, [made])).report, "#run=default_none_1&tab=kernels-by-iteration&pick=step:5"
    )
    for title in ("Details", "Selection"):
        expect(panel(page, title)).to_contain_text("holds 90 of 300 rows")
        expect(panel(page, title)).to_contain_text("The steps from 3 on are missing.")
    page.get_by_role("tab", name="Device steps").click()
    expect(panel(page, "Details")).to_contain_text("It stops before step 4 of rank 2, GPU 0.")


def test_nsight_computes_counters_are_shown_and_fill_the_scorecard(visit, shared, tmp_path):
    result = profsweep.analyze([shared / "traces/ncu/a40-julia.ncu-rep"], tmp_path / "out")
    page = visit(result.report)
    expect(page.locator("h1")).to_have_text("Nsight Compute measured 2 kernels, whose launches take 9.43 ms.")
    counters = panel(page, "Kernel counters")
    expect(counters.locator("tbody tr").first.locator("td")).to_have_text(
        ["julia_bb_4477", "1", "8.97", "66.3", "44.2", "50.0", "53.8", "0.0019", "21.8"]
    )
    for name, figure in {"tensor cores": "51.2%met", "Occupancy": "51.0%met", "shared": "20.9%no target"}.items():
        expect(tile(page, name)).to_contain_text(figure)
        expect(tile(page, name)).to_contain_text("Measured by Nsight Compute")
    counters.get_by_role("link").first.click()
    expect(panel(page, "Selection")).to_contain_text("SM busy (measured)66.3%")


@pytest.mark.parametrize(
    ("share", "figure", "basis"),
    [
        (90, "20.0%missed", "Measured by Nsight Compute for 90% of kernel time. Estimated from launch shapes: 70.0%"),
        (5, "70.0%met", "Estimated from launch shapes. Measured for 5% of kernel time: 20.0%"),
    ],
)
def test_a_measured_figure_replaces_the_estimate_if_it_covers_most_kernel_time(visit, tmp_path, share, figure, basis):
    metrics = {"compute_pct": 90, "occupancy_pct": 70, "achieved_occupancy_pct": 20, "measured_kernel_pct": share}
    page = visit(collect(write_study(tmp_path, [run({}, 10, profiler="nsys", metrics=metrics)])).report)
    expect(tile(page, "Occupancy").locator(".figure")).to_have_text(figure)
    expect(tile(page, "Occupancy").locator(".basis")).to_contain_text(basis)


def test_a_tie_names_what_wins_marks_both_bars_and_is_explained_against_a_loser(visit, tie):
    page = visit(tie)
    answer = page.locator("main section").first
    expect(answer.locator("h1")).to_have_text("workers=2 is fastest.")
    expect(answer).to_contain_text("batch=32 and batch=16 tie, at 580 and 570 samples/s.")
    expect(answer.locator(".next")).to_contain_text("Use workers=2")
    bars = panel(page, "Ranking").locator(".barlayer .point path")
    expect(bars).to_have_count(4)
    first, second, third, fourth = bars.evaluate_all("bars => bars.map((bar) => bar.style.fill)")
    assert first == second != third == fourth
    expect(panel(page, "Why it wins")).to_contain_text("workers=2, batch=32 against workers=0, batch=16.")


def test_every_chart_of_repeats_has_their_spread(visit, tie):
    page = visit(tie, "#study&metrics.all=yes")
    draw_every_chart(page)
    charts = panel(page, "Metrics").locator(".titled")
    assert charts.count() > 5
    expect(charts.filter(has_not=page.locator(".errorbar path"))).to_have_count(0)
    load = charts.filter(has_text="Host CPU").locator(".chart").evaluate("chart => chart.data[0]")
    assert [
        load["y"][0] - load["error_y"]["arrayminus"][0],
        load["y"][0] + load["error_y"]["array"][0],
    ] == pytest.approx([-7.0, 24.7])
    assert "Repeats: -7.0" in load["hovertext"][0]


def test_an_input_without_steps_is_not_judged_and_a_saving_from_one_step_says_so(visit, shared, traces, tmp_path):
    paths = [shared / "traces" / name for name in ("memory/windows-transformer.pickle", "ncu/cc75-copy-details.csv")]
    page = visit(report := profsweep.analyze(paths, tmp_path / "out").report)
    fixes = panel(page, "What to fix first in each trace")
    expect(column(fixes)).to_have_text(["windows-transformer", "cc75-copy-details"])
    expect(column(fixes, 2)).to_have_text(["Not judged"] * 2)
    expect(column(fixes, 3)).to_contain_text(["Capture a trace"] * 2)
    expect(panel(visit(report, "#run=windows-transformer"), "Recommendations")).to_contain_text("Not judged")

    rows = panel(visit(traces.report), "What to fix first in each trace").locator("tr")
    expect(rows.filter(has_text="dlrm-8rank")).to_contain_text("from only 1 step")
    expect(rows.filter(has_text=RESNET)).not_to_contain_text("from only")
    expect(visit(traces.report, "#run=dlrm-8rank").locator(".saving").first).to_contain_text("from only 1 step")
    expect(visit(traces.report, "#run=negative-cpu-only").locator(".hero")).not_to_contain_text("GPU activity")


def test_without_scripts_the_page_has_the_same_answer(browser, tie, tuning):
    with browser[0].context.browser.new_context(java_script_enabled=False, offline=True) as context:
        page = context.new_page()
        page.goto(tuning.as_uri(), timeout=PATIENCE_MS)
        expect(page.locator("main p")).to_contain_text(["2.1 times as fast (1.4 to 3.2)", "num_workers=2"])
        expect(page.locator("main")).not_to_contain_text("winner")
        page.goto(tie.as_uri(), timeout=PATIENCE_MS)
        expect(page.locator("main p").first).to_have_text("workers=2 is fastest.")
        expect(page.locator("main code")).to_have_text(["repeats"])


def test_a_phase_has_one_time_everywhere_and_the_phases_add_up(visit, traces):
    steps, events, ops = (
        pd.read_csv(traces.folder / f"runs/{RESNET}/{name}.csv") for name in ("steps", "timeline", "ops")
    )
    page = visit(traces.report, f"#run={RESNET}&at=timeline")
    (bar,) = events.query("kind == 'phase' and name == 'backward'").itertuples()
    timeline = panel(page, "Timeline of a typical step")
    point_at(page, timeline.locator(".chart"), bar.start_ms + bar.duration_ms / 2, 0)
    expect(timeline.locator(".hovertext")).to_contain_text("backward35.9 ms")
    assert round(steps["backward_ms"][bar.step], 1) == 35.9

    table = panel(page, "Where the time goes").locator(".titled", has_text="By phase")
    host_ms, gpu_ms = (sum(map(float, column(table, number).all_inner_texts())) for number in (2, 3))
    selected = steps.query("selected")
    assert (host_ms, gpu_ms) == pytest.approx(
        (selected["step_ms"].mean(), ops["gpu_ms"].sum() / len(selected)), abs=0.2
    )


def test_events_that_are_drawn_as_one_do_not_pass_for_one_kernel(visit, tmp_path):
    merged = {"lane": "GPU 0", "kind": "kernel", "name": "add", "start_ms": 0, "duration_ms": 0.0578, "events": 3}
    page = visit(collect(write_study(tmp_path, [run({}, 10, tables={"timeline": [merged]})])).report)
    timeline = panel(page, "Timeline of a typical step")
    point_at(page, timeline.locator(".chart"), 0.03, 0)
    expect(timeline.locator(".hovertext")).to_contain_text("3 events over 57.8 µs")
    expect(timeline.locator(".textpoint")).to_have_text("3 events")
