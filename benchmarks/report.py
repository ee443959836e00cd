"""Size, writing time and opening time of the report of a large study.

    python benchmarks/report.py TRACE... [--runs 200]

The traces are analysed once, and their tables take turns as the runs of a sweep. A page that plotly itself writes for
one bar chart is opened in the same browser, as the least that any offline page of plotly charts costs.
"""

import argparse
import itertools
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import plotly.graph_objects as go
from playwright.sync_api import Browser, sync_playwright

import profsweep
from profsweep.results.record import RunRecord, StudyRecord

TRIES = 3
SETTLE_S = 3
COLLECT = "import sys, pathlib, profsweep.postprocess.study_tables as s; s.collect(pathlib.Path(sys.argv[1]))"


def make_study(traces: list[Path], runs: int, folder: Path) -> Path:
    analysed = profsweep.analyze(traces, folder / "analysed")
    sources = itertools.cycle(analysed.folder / "runs" / name for name in analysed.summary["run"])
    results, names = folder / "results", []
    for index, source in zip(range(runs), sources, strict=False):
        params = {"batch": str(8 * (1 + index // 8)), "workers": str(index % 8)}
        names.append(name := f"batch-{params['batch']}_workers-{params['workers']}")
        shutil.copytree(source, results / "runs" / name, ignore=shutil.ignore_patterns("*.h5", "raw"))
        record = replace(RunRecord.load(source), run=name, point=name, params=params, profiler="torch")
        record.save(results / "runs" / name)
    StudyRecord("benchmark", names, ["batch", "workers"]).save(results)
    return results


def seconds_to_collect(results: Path) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", COLLECT, str(results)], check=True)
    return time.perf_counter() - start


def seconds_to_open(browser: Browser, file: Path, is_report: bool) -> dict[str, float]:
    with browser.new_context(offline=True, viewport={"width": 1366, "height": 768}) as context:
        page, times = context.new_page(), {}
        # A new window spends about a second of CPU on the browser's own interface.
        time.sleep(SETTLE_S)
        session = context.new_cdp_session(page)
        session.send("Performance.enable")
        start = time.perf_counter()
        page.goto(file.as_uri(), wait_until="commit")
        if is_report:
            page.wait_for_selector("th[data-key=step_ms]")
            times["answer and table shown"] = time.perf_counter() - start
        page.wait_for_selector(".bars .point", state="attached")
        times["first chart drawn"] = time.perf_counter() - start
        metrics = {metric["name"]: metric["value"] for metric in session.send("Performance.getMetrics")["metrics"]}
        times["the page's CPU time until then"] = metrics["ProcessTime"]
        if is_report:
            runs = page.get_by_role("region", name="Runs")
            runs.locator("th[data-key=step_ms]").dispatch_event("click")
            page.wait_for_selector("th[aria-sort]")
            times["table sorted"] = time.perf_counter() - start
            start = time.perf_counter()
            runs.get_by_role("link").first.dispatch_event("click")
            page.wait_for_selector("[aria-label='Iteration summary']")
            times["then, to open a run"] = time.perf_counter() - start
        return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("traces", nargs="+", type=Path)
    parser.add_argument("--runs", type=int, default=200)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        results = make_study(arguments.traces, arguments.runs, Path(scratch))
        written = statistics.median(seconds_to_collect(results) for _ in range(TRIES))
        print(f"Collecting {arguments.runs} runs, whole process: {written:.2f} s (medians of {TRIES})")
        peer = Path(scratch) / "plotly.html"
        go.Figure(go.Bar(y=[1, 2, 3])).write_html(peer)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for name, file in {"report.html": results / "report.html", "plotly, one bar chart": peer}.items():
            tries = [seconds_to_open(browser, file, file != peer) for _ in range(TRIES)]
            print(f"{name}: {file.stat().st_size / 1e6:.1f} MB")
            for event in tries[0]:
                print(f"  {event}: {statistics.median(times[event] for times in tries):.2f} s")


if __name__ == "__main__":
    main()
