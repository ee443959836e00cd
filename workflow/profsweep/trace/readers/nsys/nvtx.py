"""Reads the text of NVTX ranges, to which PyTorch's emit_nvtx appends sequence numbers and input shapes."""

import re
from collections.abc import Callable, Sequence

import numpy as np

from profsweep.trace.model import UNKNOWN, Array, Interner, RangeKind
from profsweep.trace.naming import range_kind
from profsweep.trace.readers.nsys.tables import SEPARATOR

# These differ in every range. They go first, from a whole chunk at once, so that few distinct texts are left.
_COUNTERS = re.compile(r", (?:op_id = \d+|input_op_ids = \[[^\]\x1f]*\])")
_SEQUENCE = re.compile(r"seq ?= ?-?\d+")
_SUFFIXED = re.compile(r"(?P<name>.*?)(?P<seq>, (?:stashed )?seq = N)?(?:, sizes = (?P<shapes>\[.*\]))?", re.DOTALL)
_RANK = re.compile(r"(?:profsweep:rank#|MPI Rank )(\d{1,9})")
_COLUMNS = ("name", "kind", "shapes", "rank", "ours")


class NvtxNames(dict[str, tuple[int, ...]]):
    def __init__(self, names: Interner[str]) -> None:
        self.names = names

    def labels(self, joined: str, ids: Array, look_up: Callable[[Sequence[int]], dict[int, str]]) -> dict[str, Array]:
        """Columns for a chunk of rows, each named by its own text or else by a registered string."""
        texts = _plain(joined).split(SEPARATOR)
        if registered := [row for row in np.flatnonzero(ids).tolist() if not texts[row]]:
            strings = {key: _plain(text) for key, text in look_up(np.unique(ids[registered]).tolist()).items()}
            for row, key in zip(registered, ids[registered].tolist(), strict=True):
                texts[row] = strings.get(key, "")
        distinct: Interner[str] = Interner()
        codes = distinct.numbers(texts)
        table = np.array([self[text] for text in distinct], np.int32)
        return {column: table[codes, index] for index, column in enumerate(_COLUMNS)}

    def __missing__(self, text: str) -> tuple[int, ...]:
        parts = _SUFFIXED.fullmatch(text)
        assert parts
        name, shapes, rank = parts["name"] or "(unnamed)", parts["shapes"] or "", _RANK.fullmatch(text)
        self[text] = label = (
            self.names[name],
            # Only what autograd knows has a sequence number, which tells a custom function from an annotation.
            range_kind(name, RangeKind.OPERATOR if parts["seq"] else RangeKind.USER),
            self.names[shapes] if re.search(r"\d", shapes) else UNKNOWN,
            int(rank[1]) if rank else UNKNOWN,
            name.startswith("profsweep"),
        )
        return label


def _plain(text: str) -> str:
    return _SEQUENCE.sub("seq = N", _COUNTERS.sub("", text))
