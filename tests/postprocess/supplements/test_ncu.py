import io
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress

import pandas as pd
import pytest

import profsweep
from profsweep.analysis.gpu.kernel_names import identity
from profsweep.errors import ProfsweepError
from profsweep.trace import source_bytes
from profsweep.trace.readers.nsys.events import KERNELS
from tests.rig.made_traces import A100, ALL_REDUCE, SGEMM, TorchTrace, analysed, ncu_table

REPORT, DETAILS = "traces/ncu/a40-julia.ncu-rep", "traces/ncu/cc75-copy-details.csv"
FIGURES = ["sm_pct", "memory_pct", "achieved_occupancy_pct"]


def test_the_samples_give_their_known_figures_and_no_timeline(shared):
    report, details = analysed(shared / REPORT), analysed(shared / DETAILS)

    table = report.tables["kernel_counters"].set_index("short_name")
    assert (table["calls"].sum(), report.metrics["kernel_ms"], report.metrics["gpu_name"]) == (2, 9.43392, "NVIDIA A40")
    assert list(table.loc["julia__5_6739", FIGURES].astype(float).round(2)) == [17.56, 95.70, 69.95]
    (row,) = details.tables["kernel_counters"].to_dict("records")
    assert (row["calls"], row["total_ms"], row["sm_pct"]) == (1, 21.058944, 1.3)
    assert pd.isna(row["tensor_active_pct"])
    assert not {"steps", "window_ms", "idle_pct"} & {*report.metrics, *details.metrics}


def test_nvidias_own_import_of_each_report_gives_our_table(shared, ncu, tmp_path):
    own = sorted(ncu.resolve().parents[1].glob("**/extras/samples/*/*.ncu-rep"))
    assert own, "Nsight Compute comes with sample reports"
    for report in (shared / REPORT, *own[:2]):
        table = analysed(report).tables["kernel_counters"]
        for page in ("raw", "details"):
            command = [ncu, "--import", report, "--csv", "--page", page, "--print-units", "base"]
            (tmp_path / f"{page}.csv").write_bytes(printed := subprocess.check_output(command))
            theirs = analysed(tmp_path / f"{page}.csv").tables["kernel_counters"].dropna(axis=1)
            assert {"name", "total_ms", "l1_hit_pct", *FIGURES} <= set(theirs)
            pd.testing.assert_frame_equal(theirs, table[list(theirs)], atol=0.006)
            if page == "raw":
                times = pd.read_csv(io.BytesIO(printed), skiprows=[1], thousands=",")["gpu__time_duration.sum"]
                assert (len(times), times.sum() / 1e6) == (table["calls"].sum(), pytest.approx(table["total_ms"].sum()))


@pytest.fixture
def compressed(shared, ncu, tmp_path):
    file = tmp_path / "reports/julia.ncu-repz"
    file.parent.mkdir()
    subprocess.run([ncu, "--import", shared / REPORT, "--export", file], check=True, capture_output=True)
    return file


def test_a_compressed_report_gives_the_same_table_and_counts_once_beside_the_plain_one(shared, compressed, tmp_path):
    plain = analysed(shared / REPORT).tables["kernel_counters"]
    pd.testing.assert_frame_equal(analysed(compressed).tables["kernel_counters"], plain)
    assert list(profsweep.analyze([compressed], tmp_path / "out").summary["run"]) == ["julia"]

    shutil.copy(shared / REPORT, compressed.with_suffix(".ncu-rep"))
    both = analysed(compressed.parent)
    pd.testing.assert_frame_equal(both.tables["kernel_counters"], plain)
    assert [warning.id for warning in both.warnings] == ["counters_exported_twice"]


def test_a_compressed_report_that_is_cut_damaged_or_grows_beyond_reason_is_refused(compressed, monkeypatch):
    whole = compressed.read_bytes()
    for content in (whole[:4], whole[:50_000], whole[:-1], whole[:4] + b"\xff" * 100):
        compressed.write_bytes(content)
        with pytest.raises(ProfsweepError, match="is cut short or damaged"):
            analysed(compressed)

    compressed.write_bytes(whole)
    monkeypatch.setattr(source_bytes, "MAX_DECOMPRESSED_BYTES", len(whole))
    with pytest.raises(ProfsweepError, match="decompresses to over"):
        analysed(compressed)


@pytest.mark.parametrize(
    ("sample", "length", "cause"),
    [
        *((sample, 0, "is empty") for sample in (REPORT, DETAILS)),
        *((REPORT, length, "is cut short") for length in (3, 100, 50_000, -1)),
        (DETAILS, 900, "is cut short"),
        (DETAILS, 60, "is cut short"),
    ],
)
def test_a_cut_or_empty_file_is_refused(shared, tmp_path, sample, length, cause):
    (file := tmp_path / (shared / sample).name).write_bytes((shared / sample).read_bytes()[:length])
    with pytest.raises(ProfsweepError, match=f"{file.name} {cause}"):
        analysed(file)


def test_a_table_may_follow_the_programs_output_but_not_use_decimal_commas(tmp_path):
    table = ncu_table({"k": {"us": "1,500", "sm": 10}}, {"k": {"us": 500, "sm": 50}})
    (file := tmp_path / "out.csv").write_text(f"==PROF== Connected\nloss, 0.5\n{table}".replace("\n", "\r\n"))
    assert list(analysed(file).tables["kernel_counters"].iloc[0][["calls", "total_ms", "sm_pct"]]) == [2, 2, 20]

    file.write_text(ncu_table({"k": {"sm": "17,56"}}))
    with pytest.raises(ProfsweepError, match="`17,56 %`, which cannot be read for sure"):
        analysed(file)


def traced(folder, kernels, *launches):
    """Each kernel runs for 100 µs in each of three steps, in a shape whose estimated occupancy is 100%."""
    trace, length = TorchTrace(deviceProperties=[{"id": 0, **A100}]), 100 * len(kernels)
    trace.steps(*range(0, 4 * length, length))
    shape = {"grid": [8640, 1, 1], "block": [256, 1, 1], "registers per thread": 16, "shared memory": 0}
    for place, name in enumerate(3 * kernels):
        trace.kernel(100 * place + 3, 100 * place + 100, name, launch=100 * place + 1, **shape)
    trace.save(folder / "trace.json")
    (folder / "counters.csv").write_text(ncu_table(*launches))
    return analysed(folder)


def test_measured_kernels_are_found_in_a_trace_that_spells_their_names_otherwise(tmp_path):
    spellings = {
        "void at::native::vectorized_elementwise_kernel<4, at::native::FillFunctor<float>, std::array<char*, 1ul> >"
        "(int, at::native::FillFunctor<float>, std::array<char*, 1ul>)": (
            "void vectorized_elementwise_kernel<4, FillFunctor<float>, array<char *, 1>>(int, T2, T3)"
        ),
        "void at::native::(anonymous namespace)::fold<float, true, at::native::copy(at::Iter&)::{lambda()#3}::"
        "operator()() const::{lambda(float)#1}>(float const*)": (
            "void at::<unnamed>::fold<float, (bool)1, at::copy(at::Iter &)::[lambda() (instance 3)]::operator ()() "
            "const::[lambda(float) (instance 1)]>(const T1 *)"
        ),
    }
    other = next(iter(spellings)).replace("<float>", "<double>")
    launches = ({name: {"occupancy": value}} for name, value in zip(spellings.values(), (60, 80), strict=True))
    analysis = traced(tmp_path, [*spellings, other, ALL_REDUCE], *launches)

    measured = analysis.tables["kernels"].set_index("name")["achieved_occupancy_pct"].dropna()
    assert measured.to_dict() == dict(zip(spellings, (60, 80), strict=True))
    assert [round(analysis.metrics[key]) for key in ("achieved_occupancy_pct", "measured_kernel_pct")] == [70, 67]
    assert analysis.metrics["occupancy_pct"] == 100, "the estimate stands beside it"


@pytest.mark.parametrize(
    ("name", "figures", "uses", "said"),
    [
        (SGEMM, {"tensor": 70}, "yes", ""),
        (SGEMM, {"sm": 90}, "no", "judged from their names"),
        ("my_gemm_kernel", {"tensor": 0}, "no", "as measured"),
    ],
)
def test_a_counter_overrules_what_a_name_says_of_tensor_cores(tmp_path, name, figures, uses, said):
    analysis = traced(tmp_path, [name], {name: figures})

    assert (
        list(analysis.tables["kernels"]["tensor_cores"])
        == list(analysis.tables["op_kernels"]["tensor_cores"])
        == [uses]
    )
    assert analysis.metrics["tensor_core_pct"] == 100 * (uses == "yes")
    evidence = analysis.tables["findings"].set_index("id")["evidence"].get("tensor_cores", "")
    assert said in evidence and bool(said) == bool(evidence)


@pytest.mark.parametrize(("memory", "saving"), [(15, 75), (90, None)])
def test_kernels_that_keep_nothing_busy_are_a_finding(tmp_path, memory, saving):
    analysis = traced(tmp_path, ["scan"], {"scan": {"sm": 10, "memory": memory, "occupancy": 20}})

    findings = analysis.tables["findings"].set_index("id")
    assert findings["saving_pct"].get("latency_bound") == (saving and pytest.approx(0.97 * saving))


def test_findings_without_a_timeline_have_no_share_of_a_step(tmp_path):
    slow = {"sm": 10, "memory": 10, "occupancy": 10, "tensor": 0}
    (tmp_path / "a.csv").write_text(ncu_table({SGEMM: slow, "nchwToNhwcKernel": slow, "CatArrayBatchedCopy": slow}))
    findings = analysed(tmp_path / "a.csv").tables["findings"]

    assert {"tensor_cores", "latency_bound"} <= set(findings["id"])
    assert findings["saving_pct"].isna().all()
    assert not findings["evidence"].str.contains("nan").any()


def test_two_exports_of_one_report_count_once_and_two_reports_compare(tmp_path):
    for name, us in (("raw", 1004), ("details", 1000)):
        (tmp_path / f"{name}.csv").write_text(ncu_table({"k": {"us": us, "sm": 5}}) + "done, in 3 s\n")
    analysis = analysed(tmp_path)
    assert (analysis.metrics["kernels"], analysis.warnings[0].id) == (1, "counters_exported_twice")

    (tmp_path / "new.csv").write_text(ncu_table({"k": {"us": 500, "sm": 10}}))
    (point,) = profsweep.compare(tmp_path / "details.csv", tmp_path / "new.csv").points
    assert (point.measure, point.change_pct, [move.name for move in point.kernels]) == ("kernels", -50, ["k"])
    with pytest.raises(ProfsweepError, match="only with another of its reports"):
        profsweep.compare(tmp_path / "new.csv", TorchTrace().kernel(0, 9).save(tmp_path / "t.json"))


def test_nvidias_and_the_cpp_librarys_names_of_real_kernels_have_one_identity(shared):
    pairs = set()
    for export in shared.glob("traces/nsys/*.sqlite"):
        with closing(sqlite3.connect(f"file:{export}?immutable=1", uri=True)) as database, suppress(sqlite3.Error):
            names = "(SELECT value FROM StringIds WHERE id = {}Name)"
            query = f"SELECT DISTINCT {names.format('demangled')}, {names.format('mangled')} FROM {KERNELS}"
            own = {pair for pair in database.execute(query) if pair[1]}
            assert len({identity(name) for name, _ in own}) == len({name for name, _ in own}), "kernels stay apart"
            pairs |= own
    nvidias, mangled = zip(*pairs, strict=True)
    librarys = subprocess.check_output(["c++filt", *mangled], text=True).splitlines()

    same = [identity(one) == identity(other) for one, other in zip(nvidias, librarys, strict=True)]
    assert len(same) > 100 and sum(same) > 0.95 * len(same)
