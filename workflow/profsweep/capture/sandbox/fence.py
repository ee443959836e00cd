"""Landlock: the kernel refuses a write outside the given folders, whichever way a process makes it."""

from __future__ import annotations

import ctypes
import errno
import os
import stat
import struct
from collections.abc import Iterable
from contextlib import suppress

# From <linux/landlock.h>. The calls have these numbers on every processor.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION, _PATH_BENEATH = 1, 1
_WRITE_FILE, _REMOVE_AND_MAKE, _REFER = 1 << 1, 0b111111111 << 4, 1 << 13
_PR_SET_NO_NEW_PRIVS = 38
# From <linux/seccomp.h> and <linux/filter.h>, and the numbers of seccomp and truncate.
_SET_FILTER, _KEEP_SPECULATION = 1, 4
_LOAD_NUMBER, _IF_EQUAL, _RETURN, _ALLOW, _FAIL_WITH = 0x20, 0x15, 0x06, 0x7FFF0000, 0x50000
_SECCOMP_AND_TRUNCATE = {"x86_64": (317, 76), "aarch64": (277, 45)}

# A fenced process may not read the memory of one behind another fence. MPI libraries would, to copy large messages.
BETWEEN_FENCES = {
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_smsc": "^cma",
    "UCX_TLS": "^cma",
    "UCX_POSIX_USE_PROC_LINK": "n",
    "FI_SHM_DISABLE_CMA": "1",
    "MPIR_CVAR_CH4_CMA_ENABLE": "0",
    "PSM2_KASSIST_MODE": "none",
}


def is_available() -> bool:
    return _version() >= 2  # version 1 refuses every rename from one folder to another


def put_up(folders: Iterable[str]) -> None:
    """For this process and all that it starts, for good."""
    for_folders = _WRITE_FILE | _REMOVE_AND_MAKE | _REFER
    ruleset = _call(_CREATE_RULESET, struct.pack("Q", for_folders), 8, 0)
    for folder in set(folders):
        with suppress(FileNotFoundError, PermissionError):
            fd = os.open(folder, os.O_PATH)
            _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", for_folders, fd), 0)
            os.close(fd)
    # `> /dev/stderr` opens the job's log again, wherever that is.
    for fd in (1, 2):
        with suppress(OSError):
            if stat.S_ISREG(os.fstat(fd).st_mode):
                _call(_ADD_RULE, ruleset, _PATH_BENEATH, struct.pack("=Qi", _WRITE_FILE, fd), 0)
    ctypes.CDLL(None).prctl(*map(ctypes.c_long, (_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)))
    _call(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)
    _refuse_truncate()


def _refuse_truncate() -> None:
    """The one call that empties a file without opening it. The preloaded library never makes it.

    Landlock could guard it too, but would then check the path of every file that is read, which slows a loader by 2%.
    """
    seccomp, truncate = _SECCOMP_AND_TRUNCATE[os.uname().machine]
    steps = [
        (_LOAD_NUMBER, 0, 0, 0),
        (_IF_EQUAL, 0, 1, truncate),
        (_RETURN, 0, 0, _FAIL_WITH | errno.EACCES),
        (_RETURN, 0, 0, _ALLOW),
    ]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    _call(seccomp, _SET_FILTER, _KEEP_SPECULATION, struct.pack("HP", len(steps), ctypes.addressof(code)))


def _version() -> int:
    try:
        return _call(_CREATE_RULESET, 0, 0, _ASK_VERSION)
    except OSError:
        return 0


def _call(*arguments: int | bytes) -> int:
    words = [ctypes.c_long(one) if isinstance(one, int) else one for one in arguments]
    result: int = ctypes.CDLL(None, use_errno=True).syscall(*words)
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result
