"""The options that sbatch would take from a script's #SBATCH lines and its own command line."""

import re
import shlex
from collections.abc import Iterator, Sequence

from profsweep.capture import credentials
from profsweep.capture.script.options import Option
from profsweep.capture.script.slurm_options import SBATCH
from profsweep.errors import ProfsweepError
from profsweep.results.notices import notice
from profsweep.study.faults import Fault

Options = dict[str, str | None]
"""By long name, as in `--nodes`. A flag's value is None."""

_WHOLE_SCRIPT_IN_CONTAINER = "would start profsweep itself in the container. Give this option to `srun` instead."
_REFUSED = {
    **dict.fromkeys(["--container", "--container-image", "--environment", "--edf"], _WHOLE_SCRIPT_IN_CONTAINER),
    "--wrap": "names no script. Put its command in a file, or give it as `command`.",
}


def read(text: str, name: str, is_profiled: bool = True) -> tuple[Options, list[Fault]]:
    """`name` is what messages call the file. Some options are refused for a script that is to be profiled."""
    options: Options = {}
    ignored, has_begun = [], False
    for number, line in enumerate(text.split("\n"), 1):
        if not re.match(r"\s*#SBATCH\b", line):
            has_begun |= bool(line.partition("#")[0].strip())
        elif has_begun or not line.startswith("#"):
            ignored.append(Fault(f"{name}:{number}", notice("script_ignored_directive")))
        else:
            own = list(_options_in(line, f"{name}:{number}"))
            options |= checked(own, f"{name}:{number}") if is_profiled else {one.name: one.value for one in own}
    faults = ignored[:1]
    if "--ignore-pbs" not in options and (other := re.search(r"^#(PBS|BSUB)\s", text, re.MULTILINE)):
        line_number = text.count("\n", 0, other.start()) + 1
        faults.append(Fault(f"{name}:{line_number}", notice("script_pbs_lines"), fatal=not options))
    return options, faults


def checked(options: Sequence[Option], where: str) -> Options:
    for name, value, _ in options:
        if name in _REFUSED:
            raise ProfsweepError(f"{where}: `{name}` {_REFUSED[name]}")
        if name == "--export" and (secrets := credentials.searchable(credentials.find_secrets(exported(value)))):
            raise ProfsweepError(
                f"{where}: `--export` holds {min(secrets)}, which looks like a credential, and would be written into "
                "every job.sh. Export it in your shell instead."
            )
    return {option.name: option.value for option in options}


def exported(value: str | None) -> dict[str, str]:
    """The variables that `--export` gives a value."""
    found = re.findall(r"""(?:^|,)([A-Za-z_]\w*)=("[^"]*"|'[^']*'|[^,]*)""", value or "")
    return {name: text[1:-1] if text[:1] in ("'", '"') else text for name, text in found}


def _options_in(line: str, where: str) -> Iterator[Option]:
    try:
        words = shlex.split(line.removeprefix("#SBATCH"), comments=True)
    except ValueError as error:
        raise ProfsweepError(f"{where}: has a quote that is never closed. Close it.") from error
    options, rest = SBATCH.split(words)
    if rest and rest[0].lower() in ("hetjob", "packjob"):
        raise ProfsweepError(f"{where}: a job of several parts cannot be profiled. Keep only the part that trains.")
    if rest:
        raise ProfsweepError(f"{where}: {rest[0]!a} is no option of sbatch. Write it as --name=value, in plain dashes.")
    yield from options
