"""The IPU panels in real Chromium."""

import os

import pytest

import profsweep
from tests.report.pages import MARKUP, draw_every_chart, expect, out_of_sight, panel, serious_faults, unreadable
from tests.rig import poplar

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ipu")
    graphs = {"fits": {"ipus": 2, "compute": [1200, 6000], "host": 4000}, "too_large": {"more_on_tile_7_kb": 400}}
    profiles = [poplar.make_profile(folder, name, **graph).parent for name, graph in graphs.items()]
    (folder / "pva.py").write_text((poplar.SDK / "python/pva.py").read_text().replace('"fc1/MatMul"', repr(MARKUP)))
    with pytest.MonkeyPatch.context() as patch:
        for name, value in poplar.enabled(os.environ["PATH"]).items():
            patch.setenv(name, f"{folder}:{value}" if name == "PYTHONPATH" else value)
        return profsweep.analyze(profiles, folder / "out").report


def test_an_ipu_run_shows_its_cycles_memory_and_findings_and_no_gpu_panel(visit, report):
    page = visit(report, "#run=fits")
    draw_every_chart(page)
    expect(panel(page, "IPU cycles")).to_contain_text("Host I/O29.6%")
    expect(panel(page, "Cycles by IPU")).to_contain_text("IPU 1")
    expect(panel(page, "Tile memory")).to_contain_text("Headroom314.0 KB")
    expect(panel(page, "Memory per tile")).to_contain_text("capacity, 624.0 KB")
    expect(panel(page, "Top compute sets")).to_contain_text(MARKUP)
    expect(page.locator("[data-finding=ipu_host_io], [data-finding=ipu_imbalance]")).to_have_count(2)
    expect(page.locator("main")).not_to_contain_text("GPU")
    for tab in page.get_by_role("tab").all():
        tab.click()
        expect(page.get_by_role("tabpanel").locator("tbody tr").first).to_be_visible()
    assert (serious_faults(page), unreadable(page), out_of_sight(page)) == ([], [], [])


def test_a_model_that_does_not_fit_shows_its_memory_and_says_that_it_never_ran(visit, report):
    page = visit(report, "#run=too_large")
    draw_every_chart(page)
    expect(panel(page, "IPU cycles")).to_contain_text("never ran")
    expect(panel(page, "Tile memory")).to_contain_text("Headroom-86.0 KB")
    expect(page.locator("[data-finding=ipu_tile_memory]")).to_contain_text("Tile 7, on IPU 0, needs 710 of 624 KB")
