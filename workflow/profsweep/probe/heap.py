"""The objects that the garbage collector tracks. Use these functions in place of `gc.get_objects`.

While its list exists, nothing of another thread's is freed, so a file that it has dropped stays unwritten. And if that
thread is building a tuple, it fails with SystemError (CPython's gh-107137). Threads take turns only between
instructions of Python. So here the list is made, read and dropped within one call, by functions that are written in C.
"""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain, compress, starmap
from operator import methodcaller
from typing import Any
from weakref import WeakValueDictionary

_frozen: WeakValueDictionary[int, Any] = WeakValueDictionary()


def count() -> int:
    return sum(map(len, _one_list()))


def objects(is_wanted: Callable[[type], bool]) -> list[Any]:
    """Those whose type is wanted. Types go by their ids, since hashing one may run the program's code."""
    every: list[Any] = []
    kinds: dict[int, type] = {}
    _while_listed(every, partial(kinds.update, zip(map(id, map(type, every)), map(type, every))))
    wanted = {key for key, kind in kinds.items() if is_wanted(kind)}

    found = [one for one in _frozen.values() if is_wanted(type(one))]
    _while_listed(every, partial(found.extend, compress(every, map(wanted.__contains__, map(id, map(type, every))))))
    return list({id(one): one for one in found}.values())  # a frozen one may have been unfrozen


def keep_in_sight(things: Iterable[Any]) -> None:
    """Call it before `gc.freeze`, after which the collector lists none of the objects that existed by then."""
    _frozen.update((id(one), one) for one in things)


def _while_listed(every: list[Any], read: Callable[[], None]) -> None:
    calls = partial(every.extend, chain.from_iterable(_one_list())), read, every.clear
    list(map(methodcaller("__call__"), calls))


def _one_list() -> Iterator[list[Any]]:
    """It is made only when it is asked for."""
    return starmap(gc.get_objects, [()])
