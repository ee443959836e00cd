"""The command that tests a finding's advice on the study that it came from."""

import re
import shlex

from profsweep.analysis.findings.finding import IN_COMMAND
from profsweep.results.record import SCALE_AXIS, RunRecord, StudyRecord

# Its own results folder leaves the study's report as it is.
_OUT = "follow-up"
# A value that reads the same on a command line as in a config.
_PLAIN = re.compile(r"[\w.+-]+")
# After any of these, a flag at the command's end may not reach the program.
_NOT_ONE_PROGRAM = re.compile(r"^sbatch |[;&|<>#\n]")


def follow_up(study: StudyRecord, run: RunRecord, config: str) -> str:
    """`config` is the finding's lines of config.yaml. Options merge with the study's own keys, which lines do not."""
    if not config or study.from_traces:
        return ""
    settings, flag = _read(config)
    options = ["--slurm"] if run.slurm_job else []
    if study.config not in ("", "config.yaml"):
        options += ["-c", study.config]
    needs_new_captures = not all(key.startswith("analysis.") for key in settings)
    if needs_new_captures:
        options += ["--out", _OUT]
        settings = _setting_of(run) | settings

    command, remark = study.command.strip(), ""
    if flag and _NOT_ONE_PROGRAM.search(command):
        remark = f"# First give your program this flag: {flag}\n"
    elif flag:
        command = f"{command} {flag}"
        if study.config:
            settings["command"] = command

    lines = [["profsweep", "run", *options], *(["--set", f"{key}={value}"] for key, value in settings.items())]
    if not study.config:
        lines.append(["--", command])
    return remark + " \\\n  ".join(map(shlex.join, lines))


def _read(config: str) -> tuple[dict[str, str], str]:
    """Its values by their dotted keys, and the flag that the command needs. A rule writes at most two levels."""
    settings, flag, block = {}, "", ""
    for line in config.splitlines():
        key, _, value = line.strip().partition(":")
        if line.startswith(IN_COMMAND):
            flag = line.removeprefix(IN_COMMAND)
        elif not value:
            block = key
        else:
            settings[f"{block}.{key}" if line.startswith(" ") else key] = value.strip().strip('"')
    return settings, flag


def _setting_of(run: RunRecord) -> dict[str, str]:
    """Holds the study's axes at this run's values. One whose values are lists or mappings stays swept."""
    return {
        f"sweep.{axis}": value
        for axis, value in run.params.items()
        if axis.isidentifier() and axis != SCALE_AXIS and _PLAIN.fullmatch(value)
    }
