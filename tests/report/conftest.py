import shutil

import pytest

import profsweep
from profsweep import paths
from profsweep.analysis.findings.finding import remedy
from profsweep.postprocess.study_tables import collect
from profsweep.results.notices import notice
from tests.rig.made_results import finding, run, write_study

TRACES = (
    *("v100-resnet50-workers0-2021", "dlrm-8rank", "negative-cpu-only", "a100-compile-cudagraph"),
    *("a100-resnet-ddp-ncclmeta", "a100-mnist-amp-gpumetrics", "mi300-resnet-ddp"),
)


@pytest.fixture(scope="module")
def browser():
    """A page of Chromium's with the network off, and the list of its errors and of its requests for anything else."""
    from tests.report.pages import PATIENCE_MS, expect, sync_api

    chromium = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("needs Chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_api.sync_playwright() as playwright:
        page, faults = playwright.chromium.launch(executable_path=chromium).new_page(offline=True), []
        page.set_default_timeout(PATIENCE_MS)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("request", lambda request: request.is_navigation_request() or faults.append(request.url))
        yield page, faults


@pytest.fixture
def visit(browser):
    """Opens a report. Tests share the page, since a new one takes seconds."""
    from tests.report.pages import expect

    page, faults = browser
    faults.clear()
    page.set_viewport_size({"width": 1366, "height": 768})

    def visit(report, fragment=""):
        page.goto(report.as_uri() + fragment)
        expect(page.locator("main")).to_have_attribute("aria-busy", "false")
        return page

    yield visit
    if page.locator("html").get_attribute("data-theme") == "dark":
        page.get_by_role("button", name="Light").click()
    assert not faults


@pytest.fixture(scope="session")
def sweep(tmp_path_factory):
    runs = [
        run(
            {"rollout": rollout, "gpus": gpus},
            rollout * (90 + 10 * gpus),
            data_ms=5.0 * gpus,
            samples_per_step=8 * gpus,
            resources={"gpus": gpus},
            tables={"findings": finding("data_loading", 12)},
        )
        for rollout in (1, 2)
        for gpus in (1, 2, 16)
    ]
    runs.append(run({"rollout": 4, "gpus": 1}, None, status="out_of_memory", error="The point is too large."))
    folder = write_study(tmp_path_factory.mktemp("sweep"), runs, compare_within=["rollout"])
    (folder / "runs/rollout-4_gpus-1_none_1/job.log").write_text("CUDA out of memory.\n")
    (folder / "runs/rollout-1_gpus-1_none_1/job.sh").write_text("python train.py\n")
    return collect(folder).report


@pytest.fixture(scope="session")
def tie(tmp_path_factory):
    """Two repeats of four settings, of which the two with workers tie."""
    rates = {(0, 16): 250, (0, 32): 260, (2, 16): 570, (2, 32): 580}
    waiting = [finding("data_loading", 12)[0] | {"title": "Waiting for data", "sweep": remedy("persistent_workers")}]
    runs = [
        run(
            {"workers": workers, "batch": batch},
            1000 * batch / rate,
            repeat=repeat,
            samples_per_step=batch,
            data_ms=1 if workers else 30,
            metrics={"mfu_pct": 0.019, "host_cpu_pct": (-7.0, 24.7)[repeat - 1]},
            system={"uncounted_pct": 29.482451},
            warnings=[notice("traced_steps_longer", longer_pct=20)],
            tables={"findings": waiting if batch == 32 else finding("validation", 9)},
        )
        for (workers, batch), rate in rates.items()
        for repeat in (1, 2)
    ]
    return collect(write_study(tmp_path_factory.mktemp("tie"), runs)).report


@pytest.fixture(scope="session")
def tuning(tmp_path_factory):
    stored = paths.ROOT / "tests/released/v0_2_0/tuning/results"
    return collect(shutil.copytree(stored, tmp_path_factory.mktemp("tuning") / "results")).report


@pytest.fixture(scope="session")
def traces(shared, tmp_path_factory):
    """Seven real traces of unrelated programs."""
    paths = [next(shared.glob(f"traces/*/{name}*")) for name in TRACES]
    return profsweep.analyze(paths, tmp_path_factory.mktemp("traces") / "results")
