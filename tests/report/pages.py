"""What the tests of report.html do in a browser."""

import re
from functools import cache
from importlib.resources import files

import pytest

sync_api = pytest.importorskip("playwright.sync_api")
expect = sync_api.expect
PATIENCE_MS = 30_000
MARKUP = '</script><img src=x onerror="window.hit=1"><a href="x">%{x}</a>&amp;'
RESNET = "v100-resnet50-workers0-2021"
BLANK_CHART = ".chart:not(:has(.cartesianlayer, .pielayer, .iciclelayer))"


def panel(page, title):
    return page.get_by_role("region", name=title, exact=True)


def column(where, number=1):
    return where.locator(f"tbody td:nth-child({number})")


def draw_every_chart(page):
    for chart in page.locator(".chart").all():
        chart.evaluate("chart => chart.scrollIntoView()")
        chart.locator(".cartesianlayer, .pielayer, .iciclelayer").first.wait_for(state="attached")


def unreadable(page):
    """What the page shows as it was stored: backticks, and figures with all their digits."""
    text = page.locator("main").inner_text()
    for code in page.locator("pre").all_inner_texts():
        text = text.replace(code, "")
    return re.findall(r"`.{0,30}|.{0,30}(?<![\w.-])\d+\.(?!00)\d{5,}(?![\w.])", text)


def out_of_sight(page, *keys):
    """The tables in which a column with bars, or one with these keys, is only seen after scrolling sideways."""
    cells = page.locator(", ".join(["tr:first-child > td.meter", *(f"th[data-key={key}]" for key in keys)]))
    return cells.evaluate_all(
        """cells => cells
            .filter((cell) => {
                const [own, frame] = [cell, cell.closest(".scroll")].map((one) => one.getBoundingClientRect().right);
                return own > frame + 1;
            })
            .map((cell) => `${cell.closest("section").ariaLabel}: ${cell.textContent}`)"""
    )


def point_at(page, chart, x, y):
    """Moves the mouse to a chart's own coordinates."""
    chart.scroll_into_view_if_needed()
    area = chart.locator(".nsewdrag").bounding_box()
    right, down = chart.evaluate("({_fullLayout: at}, [x, y]) => [at.xaxis.d2p(x), at.yaxis.d2p(y)]", [x, y])
    page.mouse.move(area["x"] + right, area["y"] + down)


@cache
def _axe():
    return files(pytest.importorskip("axe_playwright_python")).joinpath("axe.min.js").read_text()


def serious_faults(page):
    """What axe-core finds in either theme. A chart is one image to it, so its thousands of shapes are spared."""
    if not page.evaluate("Boolean(window.axe)"):
        page.evaluate(_axe())
    faults = []
    for _ in range(2):
        found = page.evaluate("axe.run({exclude: ['.chart > *']}, {resultTypes: ['violations']})")["violations"]
        theme = page.locator("html").get_attribute("data-theme")
        faults += [
            (theme, fault["id"], node["html"])
            for fault in found
            for node in fault["nodes"][:3]
            if fault["impact"] in ("serious", "critical")
        ]
        page.locator("#bar > button").last.dispatch_event("click")
        expect(page.locator("html")).not_to_have_attribute("data-theme", theme)
    return faults
