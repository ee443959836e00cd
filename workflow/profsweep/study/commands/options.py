"""Splits and joins the options that a user gives for sbatch or a profiler."""

import shlex

from profsweep.errors import ProfsweepError

# Short options of nsys, and those of sbatch that `sbatch_args` may hold.
_LONG_NAMES = {"-t": "--trace", "-s": "--sample", "-b": "--backtrace", "-w": "--nodelist", "-x": "--exclude"}


def option_words(entries: list[str]) -> list[str]:
    """Options as typed in a list: `--a=1 2` is one argument, `--a 1` is two."""
    words = []
    for entry in entries:
        try:
            several = entry.startswith("-") and "=" not in entry.split()[0]
            words += shlex.split(entry) if several else [entry] * bool(entry)
        except ValueError as error:
            raise ProfsweepError(f"The option `{entry}` has a quote that is never closed.") from error
    return words


def joined_options(entries: list[str]) -> list[str]:
    """One argument for each option, with its value attached."""
    options: list[str] = []
    for word in option_words(entries):
        if word.startswith("-") or not options:
            options.append(word)
        else:
            options[-1] += f"={word}" if options[-1].startswith("--") else word
    return options


def option_parts(option: str) -> tuple[str, str]:
    name, _, value = option.partition("=") if option.startswith("--") else (option[:2], "", option[2:].lstrip("="))
    return _LONG_NAMES.get(name, name), value.lower()
