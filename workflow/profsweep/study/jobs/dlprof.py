"""Sorts the `dlprof` block into what DLProf is told, the window, and what only the analysis needs."""

import math
import shlex
from typing import Any

from profsweep.errors import ProfsweepError
from profsweep.study.commands.options import joined_options, option_parts, option_words

_OF_THE_ANALYSIS = ("key_node", "iter_start", "iter_stop")
# The report shows these two beside our own figures.
_ALWAYS_REPORTED = ("summary", "expert_systems")
# Options that have a key, under every spelling, and those that would change what the run's files are called or hold.
_OF_BOTH = {"-y": "delay", "-d": "duration", "-f": "force", "--delay": "delay", "--duration": "duration"}
_KEYS = (
    _OF_BOTH
    | {"-m": "mode", "--key_op": "key_node"}
    | {f"--{key}": key for key in ("mode", "reports", "nsys_opts", "force", "output_path", *_OF_THE_ANALYSIS)}
    | dict.fromkeys(("--database", "--nsys_database", "--nsys_base_name", "--profile_name"), "")
)
_NSYS_KEYS = _OF_BOTH | {"-o": "output_path", "--output": "output_path", "--force-overwrite": "force", "--export": ""}


def settle(settings: dict[str, Any]) -> list[str]:
    """Changes a dlprof run's settings in place. Returns the options that nsys will get, for the site's limits."""
    block = settings["dlprof"]
    analysis = settings.get("analysis", {}) | {key: block.pop(key) for key in _OF_THE_ANALYSIS if key in block}
    if analysis.get("iter_start", 0) > analysis.get("iter_stop", math.inf):
        raise ProfsweepError(f"`iter_start` ({analysis['iter_start']}) is after `iter_stop` ({analysis['iter_stop']}).")
    settings["analysis"] = analysis
    _settle_window(settings)

    reports = block.get("reports", [])
    block["reports"] = ["all"] if "all" in reports else list(dict.fromkeys([*_ALWAYS_REPORTED, *reports]))
    _refuse_own(joined_options(block.get("extra_args", [])), _KEYS, "extra_args")
    block["extra_args"] = option_words(block.get("extra_args", []))
    if "nsys_opts" not in block:
        return []
    options = _nsys_options(block["nsys_opts"])
    block["nsys_opts"] = shlex.join(options)
    return options


def _settle_window(settings: dict[str, Any]) -> None:
    """The block's window stands in for `steps`. DLProf counts whole seconds."""
    block, steps = settings["dlprof"], settings.get("steps")
    steps = steps if isinstance(steps, dict) else {}
    window = {key: block.get(key, steps.get(key)) for key in ("delay", "duration")}
    if window["duration"] is None:
        if "delay" in block:
            raise ProfsweepError("`dlprof.delay` needs `dlprof.duration`, which says when to stop the program.")
        return
    window = {"delay": math.ceil(window["delay"] or 0), "duration": math.ceil(window["duration"])}
    block |= window
    settings["steps"] = window | {key: value for key, value in steps.items() if key == "marker"}


def _nsys_options(text: str) -> list[str]:
    """A value takes the place of DLProf's default, `-t cuda,nvtx -s none`, whose tracing it cannot do without."""
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise ProfsweepError("`dlprof.nsys_opts` has a quote that is never closed.") from error
    options = joined_options(
        [shlex.quote(word) if word.startswith("-") and "=" not in word else word for word in words]
    )
    _refuse_own(options, _NSYS_KEYS, "nsys_opts")
    traced, others = ["cuda", "nvtx"], []
    for option in options:
        name, value = option_parts(option)
        if name == "--trace":
            traced += [api for api in value.split(",") if api not in ("", "none")]
        else:
            others.append(f"--sample={value}" if name == "--sample" else option)
    unsampled = [] if any(option_parts(option)[0] == "--sample" for option in others) else ["--sample=none"]
    return [f"--trace={','.join(dict.fromkeys(traced))}", *unsampled, *others]


def _refuse_own(options: list[str], keys: dict[str, str], where: str) -> None:
    for option in options:
        if not option.startswith("-"):
            raise ProfsweepError(f"`dlprof.{where}` has `{option}`, which is not an option.")
        name = option_parts(option)[0]
        if name in keys:
            fix = f"Set `dlprof.{keys[name]}` instead." if keys[name] else "profsweep needs DLProf's default."
            raise ProfsweepError(f"`dlprof.{where}` cannot hold `{name}`. {fix}")
