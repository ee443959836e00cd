"""report.html in real Chromium, opened from a file with the network off."""

import pytest

import profsweep
from profsweep.postprocess.study_tables import collect
from profsweep.report import page as page_module
from profsweep.results.notices import notice
from tests.report.pages import MARKUP, RESNET, column, draw_every_chart, expect, panel, serious_faults, unreadable
from tests.rig.made_results import finding, run, write_study
from tests.rig.made_traces import ALL_REDUCE, TorchTrace
from tests.rig.studies import without_snakemake


def test_the_study_page_leads_with_the_answer_and_shows_scaling_growth_and_failures(visit, sweep):
    page = visit(sweep)
    expect(page.locator("h1").first).to_have_text("For rollout=1, the largest size with 75% efficiency is gpus=2.")
    expect(panel(page, "Scaling")).to_contain_text("At the largest size, 16, scaling efficiency is 40%.")
    expect(panel(page, "What more work costs").locator("tbody tr")).to_have_count(6)
    expect(panel(page, "Failures")).to_contain_text("The point is too large.")
    draw_every_chart(page)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    speedups = panel(page, "Scaling").locator(".chart").first.evaluate("chart => chart.data[1].y")
    assert speedups == pytest.approx([1, 2 * 100 / 110, 16 * 100 / 250])
    assert unreadable(page) == []


def test_runs_sort_by_value_filter_and_open(visit, sweep):
    page = visit(sweep)
    runs = panel(page, "Runs")
    names = runs.locator("tbody tr td:first-child")
    runs.locator("th[data-key=step_ms_mean]").click()
    expect(names.first).to_have_text("rollout-2_gpus-16_none_1")
    runs.locator("th[data-key=step_ms_mean]").click()
    expect(names.first).to_have_text("rollout-1_gpus-1_none_1")
    expect(names.last).to_have_text("rollout-4_gpus-1_none_1")
    runs.get_by_role("searchbox").fill("gpus=1 step_ms>150")
    expect(names).to_have_text(["rollout-2_gpus-1_none_1"])
    runs.get_by_role("searchbox").fill("memory")
    names.get_by_role("link").click()
    expect(panel(page, "End of the log")).to_contain_text("CUDA out of memory.")
    page.go_back()
    expect(runs.get_by_role("searchbox")).to_have_value("memory")
    runs.get_by_role("searchbox").clear()
    runs.get_by_role("link", name="rollout-1_gpus-1_none_1").click()
    expect(panel(page, "Job script")).to_contain_text("python train.py")
    expect(panel(page, "Scorecard")).to_contain_text("Add torch or nsys to")


def test_a_gpu_run_has_every_dashboard_panel_and_detail_view(visit, traces):
    page = visit(traces.report, f"#run={RESNET}")
    draw_every_chart(page)
    expect(panel(page, "Scorecard").locator(".tile")).to_have_count(5)
    for title in ("GPU utilisation", "Op GPU time", "Kernel GPU time", "Tensor-core efficiency", "Iteration summary"):
        expect(panel(page, title).locator(".js-plotly-plot")).to_have_count(1)
    expect(panel(page, "Top ten ops").locator("tbody tr")).to_have_count(10)
    expect(panel(page, "Recommendations").locator("[data-finding=data_loading]")).to_contain_text("num_workers")
    expect(panel(page, "System config")).to_contain_text("V100")
    expect(panel(page, "Guidance").get_by_role("link")).not_to_have_count(0)
    panel(page, "Performance summary").get_by_text("SM efficiency").hover()
    expect(page.get_by_role("tooltip")).to_contain_text("Share of the multiprocessors")
    assert unreadable(page) == []

    details = panel(page, "Details")
    for view in ("Op type summary", "Ops and kernels", "Kernels by iteration", "Kernels by op", "Iterations", "GPUs"):
        details.get_by_role("tab", name=view, exact=True).click()
        rows = details.locator("tbody").first.locator("tr")
        expect(rows).not_to_have_count(0)
        details.get_by_role("searchbox").fill("no such thing")
        expect(rows).to_have_count(0)


def test_the_timeline_zooms_by_dragging_and_by_its_buttons(visit, traces):
    page = visit(traces.report, f"#run={RESNET}")
    timeline = panel(page, "Timeline of a typical step")
    timeline.scroll_into_view_if_needed()
    area = timeline.locator(".nsewdrag")
    area.hover()
    plot, box = timeline.locator(".chart").element_handle(), area.bounding_box()
    width = "plot => plot.layout.xaxis.range[1] - plot.layout.xaxis.range[0]"
    whole = plot.evaluate(width)
    assert whole >= traces.summary["step_ms"][0] * 0.9

    def expect_share(share):
        page.wait_for_function(f"plot => Math.abs(({width})(plot) / {whole} - {share}) < 0.02", arg=plot)

    page.mouse.down()
    page.mouse.move(box["x"] + 0.75 * box["width"], box["y"] + box["height"] / 2, steps=4)
    page.mouse.up()
    expect_share(0.25)
    timeline.get_by_role("button", name="Zoom in").click()
    expect_share(0.1)
    timeline.get_by_role("button", name="Reset").click()
    expect_share(1)


def test_ranks_cpu_runs_and_cuda_graphs_draw_in_the_dark_and_say_what_is_missing(visit, traces):
    ranks, cpu, graphs = (f"#run={name}" for name in ("dlrm-8rank", "negative-cpu-only", "a100-compile-cudagraph"))
    page = visit(traces.report, ranks)
    page.get_by_role("button", name="Dark").click()
    expect(page.get_by_role("button", name="Light")).to_be_visible()
    draw_every_chart(page)
    expect(panel(page, "Ranks")).to_contain_text("rank 7 (straggler)")
    expect(panel(visit(traces.report, cpu), "Scorecard")).to_contain_text("No GPU work was traced")
    expect(panel(visit(traces.report, graphs), "Kernel GPU time")).to_contain_text("--cuda-graph-trace=node")


def test_of_more_than_eight_ranks_all_are_compared_and_the_straggler_has_a_timeline(visit, tmp_path):
    for rank in range(11):
        trace = TorchTrace(distributedInfo={"rank": rank}).steps(0, 100, 200, 300)
        for start in (0, 100, 200):
            trace.kernel(start + (80 if rank == 9 else 10), start + 90, ALL_REDUCE, launch=start + 1)
        trace.save(tmp_path / f"job/{rank}.json")
    page = visit(profsweep.analyze(tmp_path / "job", tmp_path / "out").report, "#run=job&at=timeline")
    timeline = panel(page, "Timeline of a typical step")
    expect(timeline.get_by_role("option")).to_have_text([*map(str, range(8)), "9 (straggler)"])
    expect(timeline).to_contain_text("9 of the 11 ranks have a timeline here.")
    timeline.get_by_label("Rank", exact=True).select_option("9 (straggler)")
    expect(timeline).to_contain_text("of rank 9")
    expect(timeline.locator(".ytick")).to_contain_text(["GPU 0 stream 7"])
    expect(column(panel(page, "Ranks"))).to_have_text([str(rank) for rank in range(11)])


def test_markup_in_names_and_parameters_stays_text(visit, tmp_path):
    tables = {
        "kernels": [{"name": MARKUP, "calls": 1, "total_ms": 1.0}],
        "timeline": [
            {"lane": "<b>x</b>", "kind": "kernel", "name": MARKUP, "start_ms": 0, "duration_ms": 9, "events": 1}
        ],
        "findings": finding("data_loading", 9, MARKUP, MARKUP),
    }
    runs = [
        run({"x": f"{n}{MARKUP}"}, 10 + n, point=f"p{n}", tables=tables, warnings=[notice("plain_text", text=MARKUP)])
        for n in (1, 2)
    ]
    report = collect(write_study(tmp_path, runs, name=MARKUP, command=MARKUP)).report

    def expect_no_markup(page):
        draw_every_chart(page)
        expect(page.locator("img, svg a")).to_have_count(0)
        assert page.evaluate("window.hit") is None

    page = visit(report)
    expect(page.locator("h1")).to_contain_text(f"x=1{MARKUP} is fastest")
    expect_no_markup(page)
    expect(panel(page, "Ranking").locator(".ytick").first).to_contain_text("x=1</script><img")
    assert page.title().startswith(MARKUP)
    panel(page, "Runs").get_by_role("link").first.click()
    page.get_by_role("tab", name="Kernels", exact=True).click()
    expect(page.get_by_role("cell", name=MARKUP)).to_be_visible()
    expect_no_markup(page)
    timeline = panel(page, "Timeline of a typical step")
    expect(timeline.locator(".textpoint")).to_have_text(MARKUP)
    expect(timeline.locator(".ytick")).to_have_text("<b>x</b>")
    timeline.locator(".nsewdrag").hover()
    expect(timeline.locator(".hovertext")).to_contain_text(MARKUP)


def test_a_page_over_its_budget_cuts_tables_and_says_so(visit, tmp_path, monkeypatch):
    monkeypatch.setattr(page_module, "RUNS_BYTES", 30_000)
    kernels = [{"name": f"kernel {n**9:x}", "calls": 1, "total_ms": 1 / n} for n in range(1, 5001)]
    page = visit(collect(write_study(tmp_path, [run({}, 10, tables={"kernels": kernels})])).report)
    assert len(page.locator("#run-0").text_content()) <= 30_000
    page.get_by_role("tab", name="Kernels", exact=True).click()
    expect(panel(page, "Details")).to_contain_text("of 5,000 rows. All are in runs/default_none_1/kernels.csv.")
    expect(panel(page, "Details").get_by_role("cell").first).to_have_text("kernel 1")


def test_the_log_of_a_run_that_leaked_a_credential_stays_out(visit, tmp_path):
    write_study(tmp_path, [run({}, None, status="failed", error="It crashed.", leaked_secrets=["API_KEY"])])
    (tmp_path / "runs/default_none_1/job.log").write_text("API_KEY=marker\n")
    page = visit(collect(tmp_path).report)
    expect(panel(page, "Job script")).to_contain_text("a credential was found")
    expect(page.locator("main")).not_to_contain_text("API_KEY=marker")


def test_kernels_of_unknown_kind_are_charted_and_do_not_miss_the_tensor_core_objective(visit, tmp_path):
    trace = TorchTrace().kernel(10, 30, "my_kernel", launch=1).save(tmp_path / "t.json")
    page = visit(profsweep.analyze([trace], tmp_path / "results").report, "#run=t")
    expect(panel(page, "Scorecard").locator(".tile", has_text="Use the tensor cores")).to_contain_text(
        "not in this trace"
    )
    expect(panel(page, "Tensor-core efficiency")).to_contain_text("No kernel's name says")
    expect(panel(page, "Kernel GPU time")).to_contain_text("All other kernels")


def test_sampled_power_is_a_line_for_each_gpu(visit, tmp_path):
    samples = [{"time_s": time, "host": "n1", "device": gpu, "power_w": 250} for gpu in (0, 1) for time in range(3)]
    folder = write_study(tmp_path, [run({}, 10, tables={"samples": samples})])
    page = visit(collect(folder).report, "#run=default_none_1")
    draw_every_chart(page)
    expect(panel(page, "Memory and power over time").locator(".scatterlayer .trace")).to_have_count(2)
    expect(panel(page, "Memory and power over time")).to_contain_text("n1, GPU 1")
    assert serious_faults(page) == []


def test_a_trace_with_stacks_and_shapes_shows_its_lines_modules_flame_graph_and_roofline(visit, shared, tmp_path):
    names = ("*/mi300-resnet-ddp.*", "memory/*.pickle")
    results = profsweep.analyze([next(shared.glob(f"traces/{name}")) for name in names], tmp_path / "out")

    page = visit(results.report, "#run=mi300-resnet-ddp")
    draw_every_chart(page)
    expect(panel(page, "Where the time goes")).to_contain_text("ResNet_0")
    expect(panel(page, "Where the time goes").locator(".iciclelayer")).to_contain_text("train_step train_ddp.py:82")
    expect(panel(page, "Roofline").locator(".chart")).to_contain_text("bf16: 1307.4")
    page.locator(".slice", has_text="ddp_worker").locator("path").click(force=True, delay=150)
    page.wait_for_url("**flame=**")
    page.reload()
    expect(page.locator(".slice")).to_have_count(2)
    page = visit(results.report, f"#run={results.summary['run'][1]}")
    expect(panel(page, "Memory at its peak")).to_contain_text("model.py:39")


def test_a_study_of_one_setting_opens_with_where_its_time_goes(visit, shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    program = (shared / "programs/slow_line.py").read_text().replace("sleep(0.03)", f"sleep(0.15)  # {MARKUP}")
    (tmp_path / "train.py").write_text(program)
    settings = {"profilers": ["none", "torch"], "steps": {"record": 10}}

    with without_snakemake():
        results = profsweep.run(command="python train.py", settings=settings, out=tmp_path / "out", quiet=True)

    assert [line.split()[:2] for line in results.breakdown] == [
        ["Phases:", "forward"],
        ["Modules:", "(model)"],
        ["Lines:", "train.py:5"],
    ]
    page = visit(results.report)
    draw_every_chart(page)
    expect(page.locator("section").nth(1)).to_contain_text(f"time.sleep(0.15)  # {MARKUP}")
    expect(panel(page, "What to fix next")).to_contain_text("At train.py:5 in get_batch")
    assert page.evaluate("window.hit") is None


def test_the_winner_is_explained_against_its_rival(visit, tmp_path):
    runs = [run({"workers": 0}, 100, data_ms=50), run({"workers": 4}, 50)]

    page = visit(collect(write_study(tmp_path, runs)).report)

    expect(panel(page, "Why it wins")).to_contain_text("of the gain is in data loading")
    expect(panel(page, "Why it wins").locator(".facts")).to_have_text("data loading50.0 → 0 ms")


@pytest.mark.parametrize("repeats", [1, 2])
def test_the_page_opens_with_the_whole_training(visit, tmp_path, repeats):
    figures = {"total_s": 34_800, "total_low_s": 32_700, "total_high_s": 37_200, "total_steps": 348_000}
    figures |= {"request_minutes": 690, "request_jobs": 1, "request_mem_gb": 46.0, "node_hours": 19.3}
    runs = [run({}, 100, repeat=1 + repeat, metrics=figures) for repeat in range(repeats)]

    first = visit(collect(write_study(tmp_path, runs)).report).locator("main section").first

    expect(first).to_contain_text("348,000 steps will take 9 h 40 min (9 h 05 min to 10 h 20 min).")
    expect(first).to_contain_text("#SBATCH --time=11:30:00 --mem=46G")
