import shutil

import profsweep
from tests.report.pages import draw_every_chart, expect, out_of_sight, panel, serious_faults, unreadable
from tests.rig.dlprof import reports


def test_dlprofs_figures_stand_beside_ours_with_the_range_that_each_covers(visit, shared, tmp_path):
    folder = reports.write(tmp_path / "Prof1", "summary", "expert_systems", gpus=4)
    shutil.copyfile(shared / "traces/nsys/a100-mnist-nvtx.sqlite", folder / "nsys_profile.sqlite")
    result = profsweep.analyze(folder, tmp_path / "out", iter_start=5, iter_stop=14)
    page = visit(result.report, "#run=Prof1")
    figures = panel(page, "DLProf's figures")
    expect(figures).to_contain_text("cover iterations 200 to 239 of 939")
    expect(figures).to_contain_text("averaged over 4 GPUs. Ours cover 10 steps from step 5")
    ours = f"{result.summary['gpu_util_pct'][0]:.1f}%"
    expect(figures.locator("tr", has_text="GPU utilisation").locator("td")).to_have_text(
        ["GPU utilisation", "25.0%", ours]
    )
    expect(panel(page, "DLProf's Expert Systems")).to_contain_text("=No DALI ops <b>detected</b>")
    assert (serious_faults(page), unreadable(page), out_of_sight(page)) == ([], [], [])


def test_a_summary_alone_fills_what_it_can_and_says_what_is_missing(visit, tmp_path):
    page = visit(profsweep.analyze(reports.write(tmp_path / "kept", "summary"), tmp_path / "out").report, "#run=kept")
    draw_every_chart(page)
    expect(page.locator("h1")).to_have_text("The mean step takes 10.0 ms. Fix first: waiting for data, for up to 40%.")
    expect(panel(page, "DLProf's figures").locator("th")).to_have_text(["Figure", "DLProf"])
    expect(panel(page, "DLProf's wall clock")).to_contain_text("Data loader40.0%")
    expect(panel(page, "GPU utilisation")).to_contain_text("None runs75.0%")
    expect(panel(page, "DLProf's Expert Systems")).to_contain_text("--reports=expert_systems")
    expect(panel(page, "Iteration summary")).to_contain_text("nsys_profile.sqlite")
