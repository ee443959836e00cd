"""The report works from the keyboard, on paper, in a narrow window, for a screen reader, and in Firefox."""

import shutil

import pytest

from profsweep.postprocess.study_tables import collect
from profsweep.results import columns
from tests.report.pages import (
    BLANK_CHART,
    PATIENCE_MS,
    RESNET,
    column,
    expect,
    out_of_sight,
    panel,
    serious_faults,
    unreadable,
)
from tests.rig.made_results import run, write_study


def test_the_keyboard_sorts_passes_headings_changes_tabs_and_looks_through_the_runs(visit, sweep):
    page = visit(sweep)
    runs, press = panel(page, "Runs"), page.keyboard.press
    runs.get_by_role("button", name="Run", exact=True).focus()
    press("Tab")
    expect(runs.get_by_role("button", name="Status")).to_be_focused()
    expect(page.get_by_role("tooltip")).to_contain_text(columns.every()["status"].meaning)
    page.evaluate("new Promise(requestAnimationFrame)")  # the scroll event comes with a frame, and shows the tip again
    press("Escape")
    expect(page.get_by_role("tooltip")).to_be_hidden()
    for key, order in (("Space", "ascending"), ("Enter", "descending")):
        press(key)
        expect(runs.locator("th[data-key=status]")).to_have_attribute("aria-sort", order)
    press("Home")
    page.wait_for_function("() => scrollY === 0")

    menu = page.get_by_role("combobox", name="Run")
    menu.focus()
    press("ArrowDown")
    press("ArrowDown")
    expect(page.get_by_role("button", name="Open")).to_be_visible()
    assert "run=" not in page.url
    press("Enter")
    expect(page.locator(".hero b")).to_have_text("rollout-1_gpus-2_none_1")
    expect(menu).to_be_focused()

    page.get_by_role("tab", name="Iterations").focus()
    for key, title in (("ArrowRight", "GPUs"), ("Home", "Op type summary"), ("ArrowLeft", "Kernels")):
        press(key)
        expect(page.get_by_role("tab", name=title, exact=True, selected=True)).to_be_focused()
    menu.select_option("All runs")
    expect(runs).to_be_visible()


def test_filters_take_the_usual_spellings_and_say_what_they_do_not_understand(visit, tmp_path):
    kernels = [{"name": f"k{ms}<float>", "total_ms": ms} for ms in (1500, 20.004, 20, 5)]
    steps = [{"step": step, "selected": step > 0, "step_ms": 10} for step in range(11)]
    runs = [
        run({"workers": 2, "batch": 16}, 10, point="a", tables={"kernels": kernels, "steps": steps}),
        run({"workers": 2, "batch": 16}, 11, point="a", repeat=2),
        run({"workers": 2, "batch": 32}, 30, point="b"),
        run({"workers": 4, "batch": 16}, None, point="c", status="out_of_memory"),
    ]
    page = visit(report := collect(write_study(tmp_path, runs)).report)

    def check(table, cases):
        for query, (rows, fault) in cases.items():
            table.get_by_role("searchbox").fill(query)
            assert column(table).all_inner_texts() == rows, query
            said = table.locator(".faults").inner_text()
            assert fault in said if fault else not said, query

    a, again, b, c = every = ["a_none_1", "a_none_2", "b_none_1", "c_none_1"]
    cases = {
        "repeat=1": ([a, b, c], ""),
        "status!=ok": ([c], ""),
        "status = 'out of memory'": ([c], ""),
        "workers=2, batch=16": ([a, again], ""),
        "workers=2,batch>16": ([b], ""),
        "batch=32,64 and Mean_step >= 30ms": ([b], ""),
        "wokers=2 batch=32": ([b], "“wokers=2” is not understood, and left out: there is no column wokers"),
        "steps>many": (every, "many is not a number"),
        "status>1": (every, "status holds no numbers"),
        "batch=": (every, "it lacks a value"),
        "> 5": ([], "it lacks a column"),
        "batch=7": ([], ""),
    }
    check(panel(page, "Runs"), cases)
    expect(panel(page, "Runs")).to_contain_text("None of the 4 rows matches.")

    visit(report, f"#run={a}&tab=kernels")
    names = [row["name"] for row in kernels]
    cases = {"total_ms>=20": names[:3], "total_ms > 20": names[:2], "total_ms=20": names[1:3]}
    cases |= {"total_ms > 1,000": names[:1], "k5<float>": names[3:]}
    check(page.get_by_role("tabpanel", name="Kernels"), {query: (rows, "") for query, rows in cases.items()})
    page.get_by_role("tab", name="Iterations").click()
    every = [str(step) for step in range(11)]
    cases = {"selected=yes": (every[1:], ""), "selected=no": (["0"], ""), "selected=maybe": (every, "yes or no")}
    check(page.get_by_role("tabpanel"), cases)


def test_filters_and_sorting_take_the_words_on_screen(visit, tie, tuning):
    def check(table, cases):
        for query, rows in cases.items():
            table.get_by_role("searchbox").fill(query)
            assert (column(table).count(), table.locator(".faults").inner_text()) == (rows, ""), query

    runs = panel(visit(tie), "Runs")
    cases = {"Waiting for data": 4, "samples/s>500": 4, "Mean step > 60 ms": 4, "Mean step, ms < 30, batch=16": 2}
    cases |= {"First finding = Waiting for data workers=2": 2, "finding=data_loading": 4, "Waiting for data > 30 %": 2}
    check(runs, cases)
    runs.get_by_role("searchbox").fill("step_ms > 2 s")
    expect(runs.locator(".faults")).to_contain_text("2 s is not a number in ms")
    runs.locator("th[data-key=finding]").click()
    expect(runs.locator("tbody tr").first).to_contain_text("validation")

    trials = panel(visit(tuning), "Trials")
    check(trials, {"verdict != not applicable": 3, "verdict=kept,not applicable": 12, "Speed-up > 2": 1})


def test_in_a_narrow_window_the_deciding_columns_are_in_sight_and_the_first_stays_there(visit, traces, tie, tuning):
    page = visit(tuning)
    page.set_viewport_size({"width": 800, "height": 700})
    assert out_of_sight(page, "reason", "speedup") == []
    assert out_of_sight(visit(traces.report, "#run=mi300-resnet-ddp&tab=op-shapes"), "roof_pct") == []
    assert out_of_sight(visit(tie, "#study&runs.all=yes"), "samples_per_s", "step_ms_mean") == []
    runs = panel(page, "Runs")
    runs.locator("tbody td").last.scroll_into_view_if_needed()
    expect(runs.locator("th[data-key=samples_per_s]")).not_to_be_in_viewport()
    expect(column(runs).last).to_be_in_viewport(ratio=0.9)


def test_a_long_path_keeps_its_file_and_line(visit, tmp_path):
    line = {"file": "/very/long" * 12 + "/model.py", "line": 39, "function": "f", "host_pct": 50.0, "host_ms": 5.0}
    tables = {"lines": [line | {"gpu_ms": 1.0, "gpu_idle_ms": 1.0}], "devices": [{"rank": 0}]}
    page = visit(collect(write_study(tmp_path, [run({}, 10, tables=tables)])).report)
    cell = panel(page, "Where the time goes").locator("td.path")
    expect(cell).to_contain_text("/model.py:39")
    box, text = cell.bounding_box(), cell.get_by_role("link").bounding_box()
    assert text["x"] < box["x"] < text["x"] + text["width"] <= box["x"] + box["width"]


def test_moving_the_focus_within_the_top_bar_does_not_scroll(visit, sweep):
    page = visit(sweep)
    page.get_by_role("navigation").get_by_role("link", name="Metrics").click()
    bar, heading = page.locator("#bar").bounding_box(), panel(page, "Metrics").bounding_box()
    assert 0 < heading["y"] - bar["height"] < 20
    top = page.evaluate("scrollY")
    page.get_by_role("button", name="Dark").focus()
    for _ in range(3):
        page.keyboard.press("Shift+Tab")
    assert page.evaluate("scrollY") == top > 0


def test_labels_and_figures_are_written_for_a_reader(visit, tie, tuning):
    page = visit(tie, "#run=workers-2_batch-32_none_1")
    expect(panel(page, "System config")).to_contain_text("Matrix work not counted29.5%")
    expect(panel(page, "Performance summary")).to_contain_text("MFU0.019%")
    expect(page.locator(".hero .notes code")).to_have_text("none")
    assert unreadable(page) == []
    expect(visit(tie).locator(".hero")).to_contain_text("Each run timed between 0.281 s and 1.23 s of training")
    assert unreadable(page) == unreadable(visit(tuning)) == []
    page.locator(".hero th[data-key=speedup]").get_by_role("button", name="Speed-up").hover()
    expect(page.get_by_role("tooltip")).to_contain_text("The edit's part of the confirmed speed-up.")


def test_printing_from_the_dark_has_every_chart_and_column_on_white(visit, traces):
    page = visit(traces.report, f"#run={RESNET}&tab=gpus")
    page.get_by_role("button", name="Dark").click()
    headings = page.get_by_role("tabpanel").locator("th").all_text_contents()
    page.wait_for_function("() => window.Plotly")
    # This listener comes after the page's own, and sees what the browser goes on to print.
    page.evaluate(
        """blank => addEventListener("beforeprint", () => window.printed = {
            charts: document.querySelectorAll(".chart").length,
            blank: document.querySelectorAll(blank).length,
            ink: getComputedStyle(document.querySelector("h1")).color,
            left: document.querySelector("main").getBoundingClientRect().left,
            rights: [...document.querySelectorAll("table, .main-svg")].map((one) => one.getBoundingClientRect().right),
            buttons: document.querySelectorAll("thead button").length,
            headings: [...document.querySelectorAll("[role=tabpanel] th")].map((th) => th.textContent),
        })""",
        BLANK_CHART,
    )
    assert page.pdf(format="A4").startswith(b"%PDF")
    printed = page.evaluate("printed")
    assert (printed["blank"], printed["ink"]) == (0, "rgb(27, 34, 48)")
    assert printed["charts"] >= 6
    assert printed["buttons"] == 0, "on a table's later pages, Chromium leaves them blank"
    assert max(printed["rights"]) - printed["left"] <= 190 / 25.4 * 96
    assert len(headings) > 25 and set(printed["headings"]) == set(headings)
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect(page.get_by_role("tabpanel").locator("table")).to_have_count(1)


@pytest.mark.parametrize("width", [800, 380])
def test_a_narrow_window_keeps_the_section_menu_and_does_not_scroll_sideways(visit, traces, width):
    page = visit(traces.report, "#run=dlrm-8rank")
    page.set_viewport_size({"width": width, "height": 700})
    for section in page.get_by_role("navigation").get_by_role("link").all():
        expect(section).to_be_in_viewport(ratio=1)
    page.get_by_role("navigation").get_by_role("link", name="Ranks").click()
    expect(panel(page, "Ranks").get_by_role("heading", level=2)).to_be_in_viewport()
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")


def test_axe_finds_nothing_serious_in_a_sweep_with_scaling_and_growth_or_in_its_failed_run(visit, sweep):
    page = visit(sweep, "#run=gone&runs.filter=x%3D1")
    for title in ("Scaling", "What more work costs"):
        expect(panel(page, title)).to_be_visible()
    assert serious_faults(page) == []
    expect(panel(visit(sweep, "#run=rollout-4_gpus-1_none_1"), "End of the log")).to_be_visible()
    assert serious_faults(page) == []


def test_axe_finds_nothing_serious_in_brought_traces_or_a_gpu_run(visit, traces):
    page = visit(traces.report)
    assert serious_faults(page) == []
    expect(panel(visit(traces.report, "#run=mi300-resnet-ddp&pick=kernel:1"), "Selection")).to_be_visible()
    assert serious_faults(page) == []


@pytest.mark.slow
def test_firefox_draws_the_pages_follows_a_link_and_goes_back(traces):
    webdriver = pytest.importorskip("selenium.webdriver")
    firefox, driver = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
    if not (firefox and driver):
        pytest.skip("needs Firefox and geckodriver on PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = firefox
    options.add_argument("-headless")
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        browser.implicitly_wait(PATIENCE_MS / 1000)

        def find(selector):
            return browser.find_element("css selector", selector)

        browser.get(traces.report.as_uri())
        find("[data-panel=runs] input").send_keys("ranks > 1")
        assert find("[data-panel=runs] tbody").text.startswith("dlrm-8rank")
        find("#bar select").send_keys(webdriver.Keys.ARROW_DOWN * 2)
        assert "run=" not in browser.current_url
        find("#bar select").send_keys(webdriver.Keys.ENTER)
        find("[data-finding=exposed_communication] a").click()
        assert "ncclKernel" in find("[data-panel=selection]").text
        find("nav a[href$=timeline]").click()
        assert find("[data-panel=timeline] .barlayer .point").is_displayed()
        assert "could not be drawn" not in find("main").text
        browser.execute_script("history.go(-3)")
        assert find("[data-panel=runs] input").get_property("value") == "ranks > 1"
