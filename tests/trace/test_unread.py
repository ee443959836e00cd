import cProfile
import shutil
import sqlite3
from contextlib import closing

import pytest

from profsweep.errors import ProfsweepError
from tests.rig.made_traces import TorchTrace, traces_of


def database(table):
    def write(path):
        with closing(sqlite3.connect(path)) as connection:
            connection.execute(f"CREATE TABLE {table} (id)")

    return write


def archive(form):
    def write(path):
        trace = TorchTrace().kernel(0, 1).save(path.parent.parent / "packed/t.json")
        shutil.move(shutil.make_archive(path.parent.parent / "archive", form, trace.parent), path)

    return write


def profile(path):
    cProfile.run("sorted(range(9))", str(path))


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("1_results.db", database("rocpd_kernel_dispatch_1a2b"), "rocpd.*`rocpd convert -i"),
        ("trace.rpd", database("rocpd_op"), "rocmProfileData.*rocprofv3"),
        ("a.nvvp", database("CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL"), "nvprof.*nsys"),
        ("results.csv", b'"Index","KernelName","gpu-id"\n', "rocprof 1 or 2"),
        ("1_kernel_stats.csv", b'"Name","Calls","TotalDurationNs"\n', "summary by rocprof.*kernel_trace"),
        ("1_hip_api_trace.csv", b'"Domain","Function","Process_Id"\n', "no kernels.*kernel_trace"),
        ("sum.csv", b"Time (%),Total Time (ns),Instances\n", "nsys stats.*nsys-rep"),
        ("1_results.pftrace", b"\n\x10abc", "Perfetto"),
        ("n.trace.json", b'{"displayTimeUnit":"ns","metadata":{"highres-ticks":true},"traceEvents":[]}', "JAX.*xplane"),
        ("events.out.tfevents.1.node", b"\x18\0\0", "TensorBoard"),
        ("out.prof", profile, "cProfile.*profsweep run"),
        ("traces.zip", archive("zip"), "archive.*Unpack"),
        ("traces.tgz", archive("gztar"), "archive.*Unpack"),
    ],
)
def test_a_sound_file_of_another_format_is_named_with_what_to_do(tmp_path, name, content, said):
    (file := tmp_path / "given" / name).parent.mkdir()
    content(file) if callable(content) else file.write_bytes(content)
    for given in (file, file.parent):
        with pytest.raises(ProfsweepError, match=f"{name} is .*{said}") as refusal:
            traces_of(given)
        assert "damaged" not in str(refusal.value)
