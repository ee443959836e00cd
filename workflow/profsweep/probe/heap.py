"""The objects that the garbage collector tracks. Use these in place of `gc.get_objects`.

While its list exists, nothing of another thread's is freed, so a file that it has dropped stays unwritten. And if that
thread is building a tuple, it fails with SystemError (CPython's gh-107137). Threads take turns only between
instructions of Python. So here the list is made, read and dropped within one call, by functions that are written in C.
"""

from __future__ import annotations

import gc
from functools import partial
from itertools import chain, compress, starmap
from operator import methodcaller
from typing import Any, Iterator


def count() -> int:
    return sum(map(len, _one_list()))


def types() -> set[type]:
    return set(map(type, chain.from_iterable(_one_list())))


def objects(kinds: set[type]) -> list[Any]:
    """Those of exactly these types."""
    every: list[Any] = []
    wanted = compress(every, map(kinds.__contains__, map(type, every)))
    found: list[Any] = []
    calls = partial(every.extend, chain.from_iterable(_one_list())), partial(found.extend, wanted), every.clear
    list(map(methodcaller("__call__"), calls))
    return found


def _one_list() -> Iterator[list[Any]]:
    """It is made only when it is asked for."""
    return starmap(gc.get_objects, [()])
