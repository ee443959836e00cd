"""One thing in the report leads to the next, and the address holds the view."""

import pandas as pd
import pytest

from tests.report.pages import RESNET, column, expect, panel, point_at
from tests.rig.follow_ups import planned_by

ZOOM = "() => document.querySelector('[data-panel=timeline] .chart').layout?.xaxis.range"


def table(traces, run, name):
    return pd.read_csv(traces.folder / "runs" / run / f"{name}.csv")


def part(page, heading):
    return panel(page, "Selection").locator(".titled", has=page.get_by_role("heading", name=heading, exact=True))


def test_a_finding_leads_to_its_kernels_a_kernel_to_its_operator_and_line_and_those_back(visit, traces):
    page = visit(traces.report, f"#run={RESNET}")
    subject = panel(page, "Selection").locator(".subject")
    page.locator("[data-finding=tensor_cores]").get_by_role("link", name="with their operators and lines").click()
    expect(subject).to_have_text("Tensor cores unused")
    expect(panel(page, "Selection")).to_be_focused()
    expect(panel(page, "Selection")).to_be_in_viewport()
    expect(part(page, "Operators")).to_contain_text("aten::cudnn_convolution_backward_input")
    expect(part(page, "Lines")).to_contain_text("resnet50_profiler_api.py:54")

    part(page, "Kernels").get_by_role("link", name="dgrad_engine").first.click()
    expect(subject).to_have_text("Kernel dgrad_engine")
    kernel = table(traces, RESNET, "kernels").query("short_name == 'dgrad_engine'").iloc[0]
    expect(panel(page, "Selection").locator("pre")).to_have_text(kernel["name"])
    time = f"{kernel['total_ms']:.1f}"
    launcher = "aten::cudnn_convolution_backward_input"
    expect(part(page, "Operators").locator("td")).to_have_text([launcher, str(kernel["calls"]), time])
    expect(part(page, "Lines").locator("td")).to_have_text(["resnet50_profiler_api.py:54", "<module>", time])

    part(page, "Operators").get_by_role("link").click()
    expect(subject).to_have_text(f"Operator {launcher}")
    expect(part(page, "Kernels").locator("tbody tr").first).to_contain_text("dgrad_engine")
    part(page, "Lines").get_by_role("link").click()
    expect(subject).to_have_text("Line resnet50_profiler_api.py:54 in <module>")
    expect(part(page, "Operators")).to_contain_text(launcher)
    expect(part(page, "Kernels")).to_contain_text("dgrad_engine")
    page.go_back()
    expect(subject).to_have_text(f"Operator {launcher}")

    page.locator("[data-finding=tensor_cores]").get_by_role("link", name="py:46 in").click()
    expect(subject).to_contain_text("py:46")
    bar = panel(page, "Iteration summary").locator(".chart")
    bar.scroll_into_view_if_needed()
    bar.locator(".barlayer .trace").nth(1).locator(".point").first.click(force=True, delay=150)
    expect(subject).to_have_text("Step 1")
    page.locator("[data-finding=data_loading]").get_by_role("link", name="the table Iterations").click()
    column(page.get_by_role("tabpanel", name="Iterations")).get_by_role("link", name="3").click()
    expect(subject).to_have_text("Step 3")
    longest = table(traces, RESNET, "step_kernels").query("step == 3").groupby("kernel_id")["total_ms"].sum().max()
    expect(part(page, "Kernels").locator("td.meter").first).to_have_text(f"{longest:.1f}")


def test_the_timeline_has_each_rank_and_thread_and_a_kernel_in_it_names_its_operator(visit, traces):
    page = visit(traces.report, "#run=dlrm-8rank&at=timeline")
    timeline = panel(page, "Timeline of a typical step")
    timeline.get_by_label("Rank", exact=True).select_option("7 (straggler)")
    expect(timeline).to_contain_text("of rank 7")
    events = table(traces, "dlrm-8rank", "timeline").query("rank == 7")
    threads = sorted(events["thread"].dropna().unique())
    assert len(threads) > 1
    for thread in threads:
        expect(timeline.get_by_text(f"thread {thread:.0f}", exact=True)).to_be_visible()

    longest = events.query("kind == 'communication'").nlargest(1, "duration_ms").iloc[0]
    start, end = page.evaluate(ZOOM)
    area, lane = (one.bounding_box() for one in (timeline.locator(".nsewdrag"), timeline.get_by_text(longest["lane"])))
    share = (longest["start_ms"] + longest["duration_ms"] / 2 - start) / (end - start)
    page.mouse.move(area["x"] + share * area["width"], lane["y"] + lane["height"] / 2)
    expect(timeline.locator(".hovertext")).to_contain_text(f"{longest['name']}Launched by {longest['op']}")
    page.mouse.down()
    page.mouse.up()
    expect(panel(page, "Selection").locator(".subject")).to_have_text(f"Kernel {longest['name']}")


def test_theme_reload_back_and_a_copied_link_keep_tab_sort_filter_rank_and_zoom(visit, traces):
    page = visit(traces.report, "#run=dlrm-8rank&at=timeline")
    timeline, details = panel(page, "Timeline of a typical step"), panel(page, "Details")
    timeline.get_by_label("Rank", exact=True).select_option("3")
    expect(timeline.locator(".textpoint")).not_to_have_count(0)
    timeline.get_by_role("button", name="Zoom in").click()
    page.wait_for_url("**timeline.zoom=**")
    zoom = page.evaluate(ZOOM)
    details.get_by_role("tab", name="Kernels", exact=True).click()
    # Only the short name has these two parts side by side.
    details.get_by_role("searchbox").fill("elementwise_kernel<CUDAFunctor")
    details.get_by_role("button", name="Calls").click()
    kernels = table(traces, "dlrm-8rank", "kernels").sort_values("calls", ascending=False, kind="stable")
    names = [name for name in kernels["short_name"] if "elementwise_kernel<CUDAFunctor" in name]
    assert len(names) > 1

    def expect_the_view():
        expect(column(page.get_by_role("tabpanel", name="Kernels", exact=True))).to_have_text(names)
        expect(details).to_be_in_viewport()
        expect(timeline).to_contain_text("of rank 3")
        timeline.scroll_into_view_if_needed()
        page.wait_for_function(f"() => Math.abs(({ZOOM})()?.[0] - {zoom[0]}) < 1e-5")
        details.scroll_into_view_if_needed()
        page.wait_for_function("() => history.state?.top === scrollY")  # the page notes it a moment later

    copied = page.url.partition("#")[2]
    page.get_by_role("button", name="Dark").click()
    expect_the_view()
    page.get_by_role("link", name="results", exact=True).click()
    expect(panel(page, "Runs")).to_be_visible()
    page.go_back()
    expect_the_view()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect_the_view()
    page.goto("about:blank")
    visit(traces.report, f"#{copied}")
    expect_the_view()


def test_a_reload_right_after_a_control_is_used_returns_to_that_control(visit, traces):
    page = visit(traces.report, f"#run={RESNET}")
    page.evaluate("scrollTo(0, 10)")
    page.wait_for_function("() => history.state?.top === 10")
    tab = panel(page, "Details").get_by_role("tab", name="Kernels", exact=True)

    with page.expect_event("load"):
        tab.evaluate("tab => { tab.scrollIntoView({block: 'center'}); tab.click(); location.reload(); }")

    expect(tab).to_have_attribute("aria-selected", "true")
    expect(tab).to_be_in_viewport()


def test_panels_without_data_share_one_line_and_an_unknown_run_or_kernel_is_said_to_be(visit, sweep):
    page = visit(sweep, "#run=rollout-1_gpus-1_none_1&pick=kernel:7")
    folded = page.locator(".folded")
    expect(folded.locator("summary")).to_contain_text(["Scorecard", "Timeline of a typical step", "Top ten ops"])
    assert folded.bounding_box()["height"] < 50
    folded.get_by_text("Scorecard").click()
    expect(panel(page, "Scorecard").get_by_text("This run was only timed")).to_be_visible()
    expect(panel(page, "Selection")).to_contain_text("This page holds no kernel 7 of this run.")
    visit(sweep, "#run=<b>gone</b>")
    expect(page.get_by_role("alert")).to_contain_text("This report has no run “<b>gone</b>”.")
    expect(panel(page, "Runs")).to_be_visible()


def test_every_kind_of_link_leads_to_the_figure_that_was_clicked(visit, traces):
    name = RESNET
    page = visit(traces.report)
    selection, details = panel(page, "Selection"), panel(page, "Details")

    def figure_of(row, key):
        place = row.locator("xpath=ancestor::table").locator(f"th[data-key={key}]").evaluate("th => th.cellIndex")
        return row.locator("td").nth(place).inner_text().splitlines()[0]

    def follow(where, key):
        """The first link of a table, and the figure beside it."""
        row = where.locator("tbody tr", has=page.get_by_role("link")).first
        figure = figure_of(row, key)
        row.get_by_role("link").first.click()
        return figure

    def expect_sum(heading, ms):
        rows = part(page, heading).locator("td.meter")
        expect(rows.first).to_be_visible()
        assert sum(map(float, rows.all_inner_texts())) == pytest.approx(float(ms), rel=0.03)

    # From the study to a run and to its first finding.
    panel(page, "Runs").get_by_role("searchbox").fill(name)
    step_ms = follow(panel(page, "Runs"), "step_ms_mean")
    expect(page.locator("h1")).to_contain_text(f"{step_ms} ms")
    page.go_back()
    row = panel(page, "What to fix first in each trace").locator("tr", has_text=name)
    saving = float(figure_of(row, "saving_pct"))
    row.get_by_role("link").last.click()
    expect(panel(page, "Recommendations").locator(".saving b").first).to_have_text(f"{saving:.0f}%")

    # From a table to an operator, a line, a kernel and a step.
    for where, key, subject in (
        (panel(page, "Top ten ops"), "gpu_ms", "Operator"),
        (panel(page, "Where the time goes").locator(".titled", has_text="By line"), "gpu_ms", "Line"),
        ("Kernels", "total_ms", "Kernel"),
        ("Iterations", "step_ms", "Step"),
    ):
        if isinstance(where, str):
            details.get_by_role("tab", name=where, exact=True).click()
        figure = follow(details if isinstance(where, str) else where, key)
        expect(selection.locator(".subject")).to_contain_text(subject)
        expect(selection).to_contain_text(f"{figure} ms")

    # A row and a dot of the roofline are operators that launch nothing themselves.
    gpu_ms = follow(panel(page, "Roofline"), "gpu_ms")
    expect(selection).to_contain_text(f"GPU time{gpu_ms} ms")
    for heading in ("Kernels", "Lines"):
        expect_sum(heading, gpu_ms)
    dot = table(traces, name, "roofline").dropna().nsmallest(1, "flop_per_byte").iloc[0]
    point_at(page, panel(page, "Roofline").locator(".chart"), dot["flop_per_byte"], dot["tflops"])
    expect(panel(page, "Roofline").locator(".hovertext")).to_contain_text(dot["op"])
    page.mouse.down()
    page.mouse.up()
    expect(selection.locator("pre")).to_have_text(dot["shapes"])
    expect_sum("Kernels", dot["gpu_ms"])

    # So is the timeline's longest convolution.
    outer = table(traces, name, "timeline").query("name == 'aten::conv2d'").nlargest(1, "duration_ms").iloc[0]
    visit(traces.report, f"#run={name}&timeline.zoom={outer['start_ms']},{outer['start_ms'] + outer['duration_ms']}")
    timeline = panel(page, "Timeline of a typical step")
    timeline.scroll_into_view_if_needed()
    timeline.locator(".textpoint", has_text="aten::conv2d").click(force=True, delay=150)
    inside = table(traces, name, "enclosed_kernels").query("op == 'aten::conv2d'")["gpu_ms"].sum()
    expect(selection).to_contain_text(f"it launches {inside:.1f} ms of GPU work, and none of it by itself")
    expect_sum("Lines", inside)

    # From a finding to its kernels.
    link = page.get_by_role("link", name="with their operators and lines").first
    kernels = int(link.inner_text().split()[0])
    link.click()
    ids = table(traces, name, "findings")["kernel_ids"].dropna().astype(str).iloc[0].split()
    assert len(ids) == kernels
    longest = table(traces, name, "kernels")["total_ms"][int(float(ids[0]))]
    expect(selection).to_contain_text(f"{longest:.1f}")


def test_a_zoom_from_another_rank_stays_within_the_step(visit, traces):
    events = table(traces, "dlrm-8rank", "timeline").query("rank == 7")
    end = (events["start_ms"] + events["duration_ms"]).max()
    page = visit(traces.report, f"#run=dlrm-8rank&at=timeline&timeline.zoom={end + 5},{end + 15}")
    panel(page, "Timeline of a typical step").get_by_label("Rank", exact=True).select_option("7 (straggler)")
    page.wait_for_function(f"() => ({ZOOM})()?.[0] > 0")
    assert page.evaluate(ZOOM) == pytest.approx([end - 10, end])


def test_a_link_is_not_undone_by_an_earlier_filter_and_the_study_is_found_as_it_was_left(visit, traces):
    page = visit(traces.report)
    runs = panel(page, "Runs")
    runs.locator("th[data-key=step_ms_mean]").click()
    order = column(runs).all_inner_texts()
    runs.get_by_role("link", name=RESNET).click()

    page.get_by_role("tab", name="Iterations").click()
    page.get_by_role("tabpanel").get_by_role("searchbox").fill("no such step")
    page.locator("[data-finding=data_loading]").get_by_role("link", name="the table Iterations").click()
    expect(column(page.get_by_role("tabpanel"))).to_have_count(len(table(traces, RESNET, "steps")))

    page.get_by_role("combobox", name="Run").select_option("All runs")
    expect(column(runs)).to_have_text(order)
    expect(runs).to_be_in_viewport()


def test_the_follow_up_merges_into_a_study_that_has_a_sweep(visit, tie, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "config.yaml").write_text(
        "command: python train.py {{ workers }} {{ batch }}\n"
        "sweep: {workers: [0, 2], batch: [16, 32]}\nprofilers: none\n"
    )
    command = panel(visit(tie), "What to fix next").locator("pre").inner_text()
    assert [run.record.params for run in planned_by(command).runs] == [
        {"workers": "2", "batch": "32", "persistent_workers": value} for value in ("false", "true")
    ]
