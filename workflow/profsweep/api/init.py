"""`init`: a new study folder."""

import os
import textwrap
from pathlib import Path

import yaml

from profsweep import paths
from profsweep.engine import progress
from profsweep.errors import ProfsweepError
from profsweep.results.notices import Notice
from profsweep.study import plan
from profsweep.study.batch.convert import convert
from profsweep.study.settings import config
from profsweep.study.settings.schema import suggest

_SNAKEFILE = """\
# Lets `snakemake --profile slurm` and `--profile local` work here. The study itself is in config.yaml.
import profsweep


include: profsweep.SNAKEFILE


rule study:
    input:
        rules.all.output,
"""


class _Dumper(yaml.SafeDumper):
    def represent_scalar(self, tag: str, value: str, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def init(
    folder: str | os.PathLike[str], *, example: str = "quickstart", from_script: str | os.PathLike[str] | None = None
) -> list[Path]:
    """Make a study from one of the examples or from a batch script, and return the files written.

    No existing file is replaced. What was left out of a script is printed, and noted at the top of config.yaml.
    """
    folder = Path(folder)
    examples = sorted(path.parent.name for path in paths.EXAMPLES.glob("*/config.yaml"))
    if example not in examples:
        raise ProfsweepError(f"There is no example `{example}`. {suggest(example, examples)}")
    if from_script is not None and example != "quickstart":
        raise ProfsweepError("A study starts from --example or from --from. Keep one.")
    # Snakemake looks for a profile in the folder that it is started in.
    sources = {f"{name}/config.yaml": paths.PROFILES / name / "config.yaml" for name in ("slurm", "local")}
    if from_script is None:
        sources |= {path.name: path for path in sorted((paths.EXAMPLES / example).iterdir()) if path.is_file()}
    files = {folder / name: source.read_bytes() for name, source in sources.items()}
    notes: list[Notice] = []
    if from_script is not None:
        settings, notes = convert(Path(from_script), folder)
        comment = [line for note in notes for line in textwrap.wrap(note, 116, subsequent_indent="  ")]
        text = "".join(f"# {line}\n" for line in ["A profsweep study, made from a batch script.", *comment])
        text += "\n" + yaml.dump(settings, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=1000)
        files[folder / config.FILE] = text.encode()
    files[folder / "Snakefile"] = _SNAKEFILE.encode()
    if taken := [str(path) for path in files if os.path.lexists(path)]:
        raise ProfsweepError(f"{', '.join(taken)} would be overwritten. Choose another folder.")
    for target, content in files.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content)
    if from_script is not None:
        for line in [*notes, *_faults(folder)]:
            progress.say(line)
    return list(files)


def _faults(folder: Path) -> list[str]:
    """The study is kept even if it is refused, since its config is the place to mend that."""
    try:
        planned = plan.make(config.load(folder, folder / config.FILE), folder / "results")
    except ProfsweepError as error:
        return [f"Correct this before it can run: {error}"]
    return [f"Warning: {warning}" for warning in planned.warnings]
