"""`profile`: a study of a Python callable, from a script or a notebook."""

import os
import re
import shlex
import sys
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from profsweep.api.run import as_list, run
from profsweep.engine import call
from profsweep.errors import ProfsweepError
from profsweep.results.layout import Results
from profsweep.study.settings.scalars import as_scalars, as_text
from profsweep.study.settings.values import verbatim

if TYPE_CHECKING:
    from profsweep.postprocess.study_tables import Collected


def profile(
    function: Callable[..., object],
    /,
    *,
    args: Iterable[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    sweep: Mapping[str, Any] | None = None,
    profiler: str | Iterable[str] = "torch",
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    slurm: bool = False,
    label: str = "",
    quiet: bool = False,
) -> "Collected":
    """Profile `function(*args, **kwargs)` in a process of its own, and return the tables.

    A function that trains is stopped once its steps are recorded. Any other is called again and again, and each call
    is a step. Each axis of `sweep` is one more keyword argument. `settings` are keys of config.yaml. With `slurm`,
    all runs share one allocation. Every call captures afresh, since a notebook's code changes unseen.
    """
    if not callable(function):
        raise ProfsweepError(f"profile() needs a function, not {type(function).__name__}. Pass it without calling it.")
    name = re.sub(r"\W", "", getattr(function, "__name__", type(function).__name__))
    results = Path(out or f"profsweep-{name}").resolve()
    settings = dict(settings or {})
    values = {axis: as_list(given) for axis, given in (sweep or {}).items()}
    included = [*values.get("include", []), *as_list(settings.get("include", []))]
    choices = {
        axis: {as_text(as_scalars(value, "")): value for value in [*given, *(p[axis] for p in included if axis in p)]}
        for axis, given in values.items()
        if axis not in ("include", "exclude")
    }

    bound = partial(function, *args, **(kwargs or {}))
    file = call.store(Results(results).state / "calls", bound, choices, once=settings.get("steps") == "epoch")
    command = verbatim(shlex.join([sys.executable, "-m", call.__name__, str(file)]))
    command += "".join(f" {axis}={{{{ {axis} }}}}" for axis in choices)
    settings["sweep"] = {**settings.get("sweep", {}), **values}
    settings.setdefault("profilers", as_list(profiler))
    return run(
        command=command,
        settings=settings,
        out=results,
        slurm=slurm,
        one_allocation=slurm,
        rerun="*",
        label=label,
        quiet=quiet,
    )
