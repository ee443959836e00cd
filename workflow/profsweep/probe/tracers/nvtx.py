"""NVTX ranges with no NVTX package and no CUDA build.

NVTX is a table of function pointers that the profiler fills in. The C headers load the library named by
NVTX_INJECTION64_PATH and hand it their table; this module does the same through ctypes.
"""

from __future__ import annotations

import ctypes
import os
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_size_t, c_uint, c_uint32, c_uint64, c_void_p
from typing import Any

# From nvtxTypes.h, which keeps these numbers stable.
_CALLBACKS_TABLE, _VERSION_TABLE = 1, 3
_CORE = 1
_SLOTS = {1: 16, 2: 9, 3: 15, 4: 7, 5: 16, 6: 7}
_RANGE_START, _RANGE_END, _RANGE_PUSH, _RANGE_POP = 5, 7, 9, 11

_GetTable = CFUNCTYPE(c_int, c_int, POINTER(c_void_p), POINTER(c_uint))
_SetVersion = CFUNCTYPE(None, c_uint32)


class _Callbacks(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("get_table", _GetTable))


class _Version(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("version", c_uint32), ("reserved", c_uint32), ("set_version", _SetVersion))


class Nvtx:
    """`push` and `pop` nest on one thread; `start` returns a handle for `end`, on any thread."""

    def __init__(self) -> None:
        path = os.environ.get("NVTX_INJECTION64_PATH")
        if not path:
            raise OSError("NVTX_INJECTION64_PATH is not set, so nsys is not tracing NVTX in this process")
        self._slots = {module: (c_void_p * size)() for module, size in _SLOTS.items()}
        self._tables = {module: _addresses(slots) for module, slots in self._slots.items()}
        self._exports = {
            _CALLBACKS_TABLE: _Callbacks(ctypes.sizeof(_Callbacks), _GetTable(self._get_table)),
            _VERSION_TABLE: _Version(ctypes.sizeof(_Version), 3, 0, _SetVersion(lambda version: None)),
        }
        self._get_export = CFUNCTYPE(c_void_p, c_uint32)(
            lambda kind: ctypes.addressof(self._exports[kind]) if kind in self._exports else None
        )
        if not ctypes.CDLL(path).InitializeInjectionNvtx2(self._get_export):
            raise OSError(f"{path} refused to start NVTX")
        self.push = self._function(_RANGE_PUSH, c_int, c_char_p)
        self.pop = self._function(_RANGE_POP, c_int)
        self.start = self._function(_RANGE_START, c_uint64, c_char_p)
        self.end = self._function(_RANGE_END, None, c_uint64)

    def _get_table(self, module: int, table: Any, size: Any) -> int:
        if module not in self._tables:
            return 0
        if table:
            table[0] = ctypes.addressof(self._tables[module])
        if size:
            size[0] = _SLOTS[module]
        return 1

    def _function(self, slot: int, result: Any, *arguments: Any) -> Any:
        address = self._slots[_CORE][slot]
        if not address:
            raise OSError("the profiler does not take NVTX ranges")
        # PYFUNCTYPE keeps the interpreter lock: giving it up for so short a call would let another thread run.
        return ctypes.PYFUNCTYPE(result, *arguments)(address)


def _addresses(slots: Any) -> Any:
    """A null-terminated array of pointers to each slot. Slot 0 is never used."""
    first, width = ctypes.addressof(slots), ctypes.sizeof(c_void_p)
    return (c_void_p * (len(slots) + 1))(None, *(first + width * index for index in range(1, len(slots))), None)
