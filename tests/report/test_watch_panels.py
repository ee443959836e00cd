import profsweep
from tests.report.pages import BLANK_CHART, MARKUP, draw_every_chart, expect, panel
from tests.rig.watched import BEGAN, USUAL, simulate

HOUR = 3600


def test_the_page_of_a_watched_job_marks_each_event_in_each_chart(visit, tmp_path):
    holder = {
        "name": MARKUP,
        "spot": ["train.py", 20, "main", ""],
        "objects": 9,
        "grown_mb": 9000,
        "keeps_graph": False,
    }
    out = simulate(
        tmp_path / "out",
        10 * HOUR,
        step=lambda elapsed, rank: USUAL | ({"": 60} if elapsed > 4 * HOUR and rank == 11 else {}),
        memory=lambda elapsed, rank: 2000 + max(elapsed - 6 * HOUR, 0) / 4,
        gpus=lambda elapsed, node: [90, 30_000, 400, 0],
        ranks=12,
        checkpoint_every_s=HOUR,
        record={"holders": [holder]},
        ending={"is_gone": True},
    )
    account = profsweep.analyze(simulate(out, HOUR, ranks=12, began=BEGAN + 20 * HOUR))
    assert list(account.events["event"]) == ["slower", "leak", "killed", "faster"]

    page = visit(account.report)
    draw_every_chart(page)
    expect(page.locator(BLANK_CHART)).to_have_count(0)
    expect(page.locator("h1")).to_have_text(account.answer[0])
    expect(panel(page, "What happened").locator("td.prose")).to_have_text(
        [text.replace("`", "") for text in account.events["text"]]
    )
    expect(panel(page, "Where the time went").locator(".legend b").nth(1)).to_have_text(
        f"{account.hours['pct'][1]:.1f}%"
    )
    expect(panel(page, "Over the whole job").locator(".annotation-text")).to_have_text(["1", "2", "3,4"] * 5)
    expect(panel(page, "Starts").locator("tbody tr")).to_have_count(2)
    assert page.evaluate("window.hit") is None

    without_scripts = account.report.read_text().partition("<main")[2].partition("</main>")[0]
    assert account.answer[0] in without_scripts and "rank 11" in without_scripts
