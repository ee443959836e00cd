import gzip
import json
import random
import subprocess
import sys
import textwrap

import pytest

import profsweep
from profsweep import ProfsweepError, workers
from profsweep.trace.readers.pytorch import json_stream
from profsweep.trace.readers.pytorch import parts as pytorch_parts
from tests.rig.made_traces import TorchTrace, analysed, traces_of
from tests.rig.notices import told

ODD = {
    "clean": [],
    "annotations-on-gpu": [],
    "nccl-renamed": [],
    "no-rank": [],
    "no-step-markers": [],
    "bytes-not-utf8": [("json_repaired", {"records": 1})],
    "quotes-not-escaped": [("json_repaired", {"records": 1})],
    "lone-backslash": [("json_repaired", {"records": 1})],
    "value-missing": [("json_repaired", {"records": 1})],
    "cut-short": [("unreadable_events", {"events": 1}), ("file_cut_short", {})],
    "zero-timestamps": [("lost_timestamps", {"events": 3})],
}
KERNELS = 3000


def long_trace():
    trace = TorchTrace(distributedInfo={"rank": 5, "world_size": 8})
    for number in range(KERNELS):
        trace.op("aten::mm", 10 * number, 10 * number + 5, tid=1 + number // 1000, note="NOTE")
        trace.kernel(
            10 * number + 3, 10 * number + 7, f"kernel{number}", launch=10 * number + 1, tid=1 + number // 1000
        )
    return trace


def kernel_names(trace):
    return sorted(trace.names[name] for name in trace.work.name)


@pytest.mark.parametrize("name", ODD)
def test_each_known_kind_of_damage_gives_the_clean_figures(shared, name):
    analysis = analysed(shared / "odd-traces" / f"{name}.json", window="gpu")
    expected = {"kernels": 4, "kernel_ms": 1.2, "window_ms": 1.5, "comm_overlap_pct": 50}
    expected |= {"compute_pct": 53.333, "exposed_comm_pct": 13.333, "idle_pct": 33.333}
    assert {key: analysis.metrics[key] for key in expected} == pytest.approx(expected, abs=0.001)
    assert analysis.metrics["steps"] == (None if name == "no-step-markers" else 2)
    assert told(analysis.warnings) == ODD[name]


@pytest.mark.parametrize("chunk", [1000, 70_001, 1 << 18])
@pytest.mark.parametrize(
    ("sound", "damaged"),
    [
        (b"aten::mm", b"aten::\xff\xc3(mm"),
        (b"aten::mm", b'{"k": "v", "l": ["w"]}(3): "forward"'),
        (b"aten::mm", b"C:\\users\\model.py\\"),
        (b"aten::mm", b"two\nlines\t\x01"),
        (b'"NOTE"', b""),
        (b'"NOTE"', b"-nan"),
        (b'"NOTE"', b'["a "b" c", "d\\x"]'),
        (b'"note": "NOTE"', b'"grid": "none", "bytes": null'),
    ],
)
def test_damage_anywhere_costs_nothing_and_is_counted(tmp_path, monkeypatch, chunk, sound, damaged):
    monkeypatch.setattr(json_stream, "CHUNK_BYTES", chunk)
    pieces = long_trace().text().encode().split(sound)
    hit = {0, KERNELS - 1, *random.Random(chunk).sample(range(KERNELS), 5)}
    text = b"".join(piece + (damaged if n in hit else sound) for n, piece in enumerate(pieces[:-1])) + pieces[-1]
    (tmp_path / "t.json").write_bytes(text)
    (trace,) = traces_of(tmp_path / "t.json")
    assert (len(trace.work), len(trace.calls), len(trace.ranges), trace.rank) == (KERNELS, KERNELS, KERNELS, 5)
    assert set(trace.ranges.end_ns - trace.ranges.start_ns) == {5000}
    assert told(trace.warnings) == [("json_repaired", {"records": len(hit)})]


def test_a_damaged_last_event_keeps_its_name_and_the_header_after_it(tmp_path):
    event = '{"ph": "X", "cat": "kernel", "name": "a "b" c", "pid": 0, "tid": 7, "ts": 5, "dur": 2, "args": {}}'
    (tmp_path / "t.json").write_text(f'{{"traceEvents": [{event}], "distributedInfo": {{"pg": , "rank": 3}}}}')
    (trace,) = traces_of(tmp_path / "t.json")
    assert (kernel_names(trace), trace.rank) == (['a "b" c'], 3)


def test_a_hole_in_the_middle_loses_only_the_events_in_it(tmp_path):
    text = long_trace().text().encode()
    start, stop = text.index(b"kernel1000"), text.index(b"kernel1010")
    (tmp_path / "t.json").write_bytes(text[:start] + bytes(stop - start) + text[stop:])
    (trace,) = traces_of(tmp_path / "t.json")
    assert {f"kernel{n}" for n in range(KERNELS) if not 1000 <= n <= 1010} <= set(kernel_names(trace))
    assert len(trace.warnings) == 1


def test_a_file_cut_at_any_byte_gives_just_its_whole_events(tmp_path):
    text = TorchTrace().kernel(0, 123, "a").kernel(200, 456, "b").kernel(500, 789, "c").text()
    # Once its arguments have closed, every number of an event is whole.
    ends = [index + 1 for index in range(len(text)) if text.startswith("}}", index)]
    for length in range(ends[0], ends[-1] + 3):
        (tmp_path / "t.json").write_text(text[:length])
        (trace,) = traces_of(tmp_path / "t.json")
        whole = sum(end <= length for end in ends)
        assert list(trace.work.end_ns - trace.work.start_ns) == [123_000, 256_000, 289_000][:whole]
        assert trace.warnings[-1].id == "file_cut_short"


def test_a_truncated_gzip_stream_gives_what_it_holds(tmp_path):
    packed = gzip.compress(long_trace().text().encode())
    (tmp_path / "t.gz").write_bytes(packed[: len(packed) // 2])
    (trace,) = traces_of(tmp_path / "t.gz")
    assert 0.4 * KERNELS < len(trace.work) < 0.6 * KERNELS
    assert trace.warnings[-1].id == "file_cut_short"


@pytest.mark.parametrize("style", [{"indent": 2}, {"separators": (",", ":")}, {"sort_keys": True}])
@pytest.mark.parametrize("bare", [False, True])
def test_layout_and_lookalikes_of_events_need_no_repair(tmp_path, monkeypatch, style, bare):
    monkeypatch.setattr(json_stream, "CHUNK_BYTES", 5003)
    made = long_trace()
    for event in made.events[::7]:
        event["args"]["inner"] = [{"ph": "X", "name": '}, {"ph": "X"}]}'}, {"ts": 1}, {"pid": 2}]
    content = made.events if bare else {"traceEvents": made.events, "z": [{"ts": 1}, {"ts": 2}]}
    (tmp_path / "t").write_bytes(b"\xef\xbb\xbf" + json.dumps(content, **style).replace("\n", "\r\n").encode())
    (trace,) = traces_of(tmp_path / "t")
    assert (len(trace.work), len(trace.ranges), trace.warnings) == (KERNELS, KERNELS, [])


def test_reading_in_parts_gives_the_same_tables(tmp_path, monkeypatch):
    text = long_trace().text().replace('"kernel2900"', '"kernel\\w"')
    path = tmp_path / "t.json"
    path.write_text(text[:-30])
    whole = analysed(path)

    monkeypatch.setattr(pytorch_parts, "BYTES_PER_WORKER", 1000)
    monkeypatch.setattr(workers, "usable_cores", lambda: 3)
    joined, join = [], pytorch_parts._joined
    monkeypatch.setattr(pytorch_parts, "_joined", lambda parts: joined.extend(parts) or join(parts))
    parted = analysed(path)
    assert len(joined) > 2
    assert (parted.metrics, parted.warnings) == (whole.metrics, whole.warnings)
    assert len(whole.warnings) == 3
    for name, table in whole.tables.items():
        assert parted.tables[name].equals(table), name


def test_the_command_line_gives_forked_workers_a_head_start_and_the_same_tables(tmp_path):
    path = long_trace().save(tmp_path / "t.json")
    program = """
        import os, sys
        from profsweep import workers
        from profsweep.cli.main import main
        from profsweep.trace.readers.pytorch import parts

        parts.BYTES_PER_WORKER, workers.usable_cores = 1000, lambda: 3
        os.register_at_fork(before=lambda: print("forked, with pandas:", "pandas" in sys.modules, file=sys.stderr))
        main()
    """
    command = [sys.executable, "-c", textwrap.dedent(program), "analyze", path, "-o", tmp_path / "parted"]
    for _ in ("read", "unchanged, so that the workers' parts are not needed"):
        done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
        assert done.stderr.splitlines() == ["forked, with pandas: False"] * 2
    profsweep.analyze(path, tmp_path / "whole")
    for table in (tmp_path / "whole/runs/t").glob("*.csv"):
        assert (tmp_path / "parted/runs/t" / table.name).read_bytes() == table.read_bytes(), table.name


@pytest.mark.parametrize(
    "text",
    [
        "[" * 100_000,
        '{"traceEvents": [{"ph": "X", "args": {"a": ' + "[" * 100_000 + "]" * 100_000 + '}}, {"ph": "X"}]}',
        TorchTrace(deep="DEEP").kernel(0, 1).text().replace('"DEEP"', "[" * 100_000 + "]" * 100_000),
    ],
    ids=["file", "event", "header"],
)
def test_endless_nesting_is_refused(tmp_path, text):
    (tmp_path / "t.json").write_text(text)
    with pytest.raises(ProfsweepError, match=r"t\.json.*nested"):
        traces_of(tmp_path / "t.json")


@pytest.mark.parametrize("filler", [b" ", b'{"ph": "M", "name": "' + b"x" * 1000 + b'"},'], ids=["blank", "events"])
def test_a_decompression_bomb_is_refused_early(tmp_path, filler):
    member = gzip.compress(filler * (2**24 // len(filler)))
    (tmp_path / "t.gz").write_bytes(gzip.compress(b'{"traceEvents": [') + member * 600)
    with pytest.raises(ProfsweepError, match=r"t\.gz (decompresses to over|is not a PyTorch trace: 64 MiB)"):
        traces_of(tmp_path / "t.gz")


def test_a_changed_byte_in_a_gzip_stream_is_told_from_a_cut_and_from_bytes_after_it(tmp_path):
    packed = gzip.compress(long_trace().text().encode(), compresslevel=0)
    (tmp_path / "t.gz").write_bytes(packed.replace(b'"dur": 4', b'"dur": 9', 1))
    (warning,) = traces_of(tmp_path / "t.gz")[0].warnings
    assert warning.id == "gzip_corrupt"
    (tmp_path / "t.gz").write_bytes(packed + b"more")
    (trace,) = traces_of(tmp_path / "t.gz")
    assert (len(trace.work), trace.warnings) == (KERNELS, [])
