"""The report works from the keyboard, on paper, in a narrow window, for a screen reader, and in Firefox."""

import shutil

import pytest

from profsweep.postprocess.study_tables import collect
from profsweep.results import columns
from tests.report.pages import BLANK_CHART, PATIENCE_MS, RESNET, column, expect, panel, serious_faults
from tests.rig.made_results import run, write_study


def test_the_keyboard_sorts_passes_headings_changes_tabs_and_looks_through_the_runs(visit, sweep):
    page = visit(sweep)
    runs, press = panel(page, "Runs"), page.keyboard.press
    runs.get_by_role("button", name="Run", exact=True).focus()
    press("Tab")
    expect(runs.get_by_role("button", name="Status")).to_be_focused()
    expect(page.get_by_role("tooltip")).to_contain_text(columns.every()["status"].meaning)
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
            headings: [...document.querySelectorAll("[role=tabpanel] th")].map((th) => th.textContent),
        })""",
        BLANK_CHART,
    )
    assert page.pdf(format="A4").startswith(b"%PDF")
    printed = page.evaluate("printed")
    assert (printed["blank"], printed["ink"]) == (0, "rgb(27, 34, 48)")
    assert printed["charts"] >= 6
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
