"""What is made of one setting at several sizes."""

from xml.etree import ElementTree

import pytest

from profsweep.analysis.study.sizes import Sized, Sizes
from profsweep.postprocess.load_results import load_study
from profsweep.postprocess.study_tables import collect
from profsweep.report import proposal
from tests.rig.made_results import run, write_study
from tests.rig.notices import ids

LOSSES = ["communication_pct", "waiting_pct", "data_pct", "other_pct"]


def size(ranks, compute_ms, samples, communication_ms=0, waiting_ms=0, data_ms=0, ran=None):
    held = {"rank": 0, "steps": 10, "comm_ms": 10 * (communication_ms + waiting_ms), "wait_ms": 10 * waiting_ms}
    step_ms = compute_ms + communication_ms + waiting_ms + data_ms
    about = {"samples_per_step": samples, "ranks": ran or ranks, "metrics": {"ranks": ran or ranks}}
    return run({"ranks": ranks}, step_ms, data_ms=data_ms, tables={"ranks": [held]}, **about)


def sizes_of(folder, runs):
    points = load_study(write_study(folder, runs)).points
    counts = [int(point.record.params["ranks"]) for point in points]
    return Sizes([Sized(-(-count // 4), count, point) for count, point in zip(counts, points, strict=True)])


def test_strong_scaling_splits_its_loss_and_recommends_the_largest_efficient_size(tmp_path):
    runs = [size(1, 400, 64), size(2, 205, 64), size(4, 105, 64, 10, 5, 5), size(8, 55, 64, 15, 5, 5)]

    table = sizes_of(tmp_path, runs).table()

    assert set(table["kind"]) == {"strong"}
    assert table["efficiency_pct"].tolist() == pytest.approx([100, 97.56, 80, 62.5], abs=0.01)
    assert table["recommended"].tolist() == [False, False, True, False]
    assert table.loc[2, LOSSES].tolist() == pytest.approx([8, 4, 4, 4])


def test_the_step_onto_a_slow_network_is_named_and_gradual_loss_is_not(tmp_path):
    sockets = [size(ranks, 100, 32 * ranks, ms) for ranks, ms in ((1, 0), (2, 2), (4, 4), (8, 120), (16, 130))]
    serial = [size(ranks, 20 + 200 / ranks, 64) for ranks in (1, 2, 4, 8, 16)]

    sizes = sizes_of(tmp_path / "sockets", sockets)

    assert sizes.kind == "weak"
    assert "Going from 4 ranks to 8 ranks on 2 nodes is out of line" in sizes.answer()[-1]
    assert "mostly by communication" in sizes.answer()[-1]
    assert "out of line" not in " ".join(sizes_of(tmp_path / "serial", serial).answer())


def test_a_size_that_failed_or_ran_other_ranks_is_left_out(tmp_path):
    failed = run({"ranks": 1}, None, status="out_of_memory", error="No room.")
    sizes = sizes_of(tmp_path, [failed, size(2, 200, 64), size(4, 100, 64), size(8, 100, 64, ran=4)])

    assert sizes.table()["efficiency_pct"].fillna(-1).tolist() == [-1, 100, 100, -1]
    assert ids(sizes.cautions()) == ["size_left_out"] * 2


def test_without_samples_there_is_no_efficiency_and_no_figure(tmp_path):
    table = sizes_of(tmp_path, [size(1, 100, None), size(2, 100, None)]).table()

    assert table["efficiency_pct"].isna().all() and not table["recommended"].any()
    assert proposal.write(tmp_path, table, "GPUs") == []


def test_a_proposal_gets_a_figure_and_a_table_of_the_sizes_that_ran(tmp_path):
    table = sizes_of(tmp_path, [size(1, 400, 64), size(2, 250, 64)]).table()

    svg, pdf, markdown, latex = proposal.write(tmp_path, table, "GPUs")

    assert ElementTree.parse(svg).getroot().tag.endswith("svg") and pdf.read_bytes().startswith(b"%PDF")
    assert "| 1 | 2 | 250 | 256 | 1.60 | 80% |" in markdown.read_text()
    assert r"1 & 2 & 250 & 256 & 1.60 & 80\% \\" in latex.read_text()


@pytest.mark.parametrize("samples", [64, None])
@pytest.mark.parametrize("batches", [[8], [8, 16]])
def test_a_sweep_over_sizes_is_never_a_tie(tmp_path, samples, batches):
    runs = [
        run({"gpus": gpus, "batch": batch}, 100, samples_per_step=samples, resources={"gpus": gpus})
        for gpus in (1, 2, 4)
        for batch in batches
    ]

    (answer,) = collect(write_study(tmp_path, runs)).answer

    assert "tie" not in answer and "gpus=1" in answer
