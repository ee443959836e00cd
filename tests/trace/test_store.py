import h5py
import numpy as np
import pytest

from profsweep import ProfsweepError
from profsweep.trace import store
from profsweep.trace.model import Trace, Work
from tests.rig.made_traces import TorchTrace, analysed, traces_of


@pytest.mark.parametrize("name", ["kineto/h100-qwen.pt.trace.json.gz", "nsys/a100-mnist-amp-gpumetrics.sqlite"])
def test_a_stored_trace_gives_what_its_source_gave(shared, tmp_path, name):
    store.save(traces_of(shared / "traces" / name)[0], tmp_path / "trace.h5")
    source, stored = analysed(shared / "traces" / name), analysed(tmp_path / "trace.h5")
    assert stored.metrics == source.metrics
    for table in source.tables.keys() - {"ranks"}:
        assert stored.tables[table].equals(source.tables[table]), table


@pytest.mark.parametrize("rows", [2**15, 2**15 + 1, 2**16, 100_000])
def test_long_columns_come_back_exactly(tmp_path, rows):
    starts = np.random.default_rng(0).integers(-(2**62), 2**62, 2 * rows)[::2]
    work = Work.of(start_ns=starts, end_ns=starts + 1, kind=starts % 3, name=0, device=starts % 9, stream=starts % 999)
    store.save(Trace("nsys", ["kernel"], work), tmp_path / "trace.h5")
    loaded = store.load(tmp_path / "trace.h5").work
    for name, values in vars(work).items():
        assert np.array_equal(getattr(loaded, name), values), name


def test_a_newer_format_is_refused(tmp_path):
    store.save(traces_of(TorchTrace().kernel(0, 1).save(tmp_path / "t.json"))[0], tmp_path / "trace.h5")
    with h5py.File(tmp_path / "trace.h5", "r+") as file:
        file.attrs["profsweep_format_version"] += 1
    with pytest.raises(ProfsweepError, match=r"trace\.h5 has results format \d+.*Upgrade"):
        traces_of(tmp_path / "trace.h5")


def stored_without(shared, tmp_path, part):
    """The analysis of a whole store, and of one from a release that lacked `part`."""
    path = tmp_path / "trace.h5"
    store.save(traces_of(shared / "traces/nsys/a100-mnist-amp-gpumetrics.sqlite")[0], path)
    whole = analysed(path)
    with h5py.File(path, "r+") as file:
        del file[part]
        file["work/of_a_later_release"] = [1]
    return whole, analysed(path)


@pytest.mark.parametrize(
    ("part", "emptied"),
    [
        ("work/registers", ["occupancy_pct"]),
        ("work/shared_bytes", ["occupancy_pct", "shared_memory_pct"]),
        ("work/collective", []),
        ("ranges/dtypes", []),
        ("memory", []),
        ("counters/value", ["counter_tensor_active_pct", "counter_sm_active_pct", "counter_warps_in_flight_pct"]),
    ],
)
def test_an_older_store_opens_with_the_figures_that_it_lacks_empty(shared, tmp_path, part, emptied):
    whole, older = stored_without(shared, tmp_path, part)
    assert all(whole.metrics[name] is not None for name in emptied)
    assert older.metrics == whole.metrics | dict.fromkeys(emptied)


@pytest.mark.parametrize("part", ["calls", "work", "ranges/end_ns", "work/correlation", "calls/thread"])
def test_a_store_that_lacks_what_other_figures_rest_on_says_so(shared, tmp_path, part):
    warnings = stored_without(shared, tmp_path, part)[1].warnings
    assert any(f"the stored trace has no `{part.partition('/')[0]}" in warning for warning in warnings)
