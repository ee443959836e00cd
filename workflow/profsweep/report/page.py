"""report.html: one file that needs no server and no network."""

import json
import re
from pathlib import Path
from typing import Any

import jinja2

from profsweep import __version__
from profsweep.analysis.study.model import Study
from profsweep.errors import ProfsweepError
from profsweep.paths import TEMPLATES
from profsweep.report.packing import packed, packed_plotly
from profsweep.report.run_data import run_block
from profsweep.results import columns
from profsweep.results.files import write_text
from profsweep.results.redaction.redactor import Redactor

# The runs share this much of the page, which keeps it under the 25 MB that mail servers commonly allow.
RUNS_BYTES = 16_000_000
MOST_RUN_BYTES = 1_000_000


def write_page(
    path: Path, study: Study, data: dict[str, Any], redactor: Redactor, templates: Path | None = None
) -> None:
    """A file in `templates`/report takes the place of ours of the same name, or is added to them."""
    budget = min(MOST_RUN_BYTES, RUNS_BYTES // max(sum(bool(run.metrics) for run in study.runs), 1))
    data = redactor.data(data)
    runs = {f"run-{index}": run_block(run, path.parent, budget, redactor) for index, run in enumerate(study.runs)}
    render(path, data, _sentences(data), ("study", "run"), runs, templates)


def render(
    path: Path,
    data: dict[str, Any],
    sentences: list[str],
    kinds: tuple[str, ...],
    more_blocks: dict[str, str],
    templates: Path | None = None,
) -> None:
    """`kinds` are the folders of its panels. `sentences` are all that a viewer without scripts shows."""
    folders = [TEMPLATES / "report", *([templates / "report"] if templates else [])]
    blocks = {"study": packed(data), "plotly": packed_plotly(), **more_blocks}
    # Each panel gets a scope of its own, so that two of them may use one name.
    panels = [f"{{\n{text}}}" for kind in kinds for text in _texts(folders, f"{kind}/*.js")]
    defined = {name: [column.label, column.meaning, column.unit] for name, column in columns.every().items()}
    library = [f"const COLUMNS = {json.dumps(defined)};", *_texts(folders, "lib/*.js")]
    scripts = "\n".join([*library, *panels, *_texts(folders, "app.js")])
    environment = jinja2.Environment(loader=jinja2.FileSystemLoader(folders[::-1]), autoescape=True)
    try:
        page = environment.get_template("page.html.j2").render(
            name=data["name"],
            version=__version__,
            answer=sentences,
            around_code=re.compile("`([^`]+)`").split,
            styles="\n".join(_texts(folders, "style/*.css")),
            scripts=scripts.replace("</script", r"<\/script"),
            blocks=blocks,
        )
    except jinja2.TemplateError as error:
        raise ProfsweepError(f"{folders[-1] / 'page.html.j2'} cannot be rendered: {error}") from error
    write_text(path, page)


def _sentences(data: dict[str, Any]) -> list[str]:
    """What the first cards of the study's page say."""
    wholes = [line for one in data["wholes"] for line in (one["headline"], one["request"], *one["caveats"])]
    answers = [line for one in data["answers"] for line in (one["headline"], *one["details"], one["nextStep"])]
    if tuning := data.get("tuning"):
        lines = [tuning["answer"], *tuning["editLines"], *tuning["cautions"], *answers, *wholes]
    elif data["isSweep"]:
        lines = [data["withoutAnswer"], *answers, *wholes]
    else:
        lines = [*wholes, data["withoutAnswer"], *answers]
    return [line for line in (*lines, *data["cautions"]) if line]


def _texts(folders: list[Path], pattern: str) -> list[str]:
    files = {path.name: path for folder in folders for path in folder.glob(pattern) if not path.name.startswith(".")}
    return [files[name].read_text(encoding="utf-8", errors="replace") + "\n" for name in sorted(files)]
