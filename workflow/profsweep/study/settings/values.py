"""Fills a run's values into the templates in its settings. A value is never itself a template."""

import os
import re
import shlex
import sys
from functools import lru_cache
from typing import Any

import jinja2
from jinja2 import meta
from jinja2.runtime import Context
from jinja2.sandbox import SandboxedEnvironment

from profsweep.errors import ProfsweepError
from profsweep.study.commands import shell
from profsweep.study.settings.scalars import Scalar, as_text, for_template
from profsweep.study.settings.schema import suggest
from profsweep.study.settings.sweep import Point

_SLOTS = "profsweep slots"


class _Arguments(list[str]):
    pass


class _JobEnvironment:
    """`environ.NAME`: a variable as the job sees it."""

    def __getitem__(self, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise KeyError(name)
        return shell.variable(name)


class _Sandbox(SandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        # `model.items` is the user's key, not the method of a dict.
        return obj[attribute] if isinstance(obj, dict) and attribute in obj else super().getattr(obj, attribute)


def _arguments(value: Any) -> _Arguments:
    if isinstance(value, dict):
        raise TypeError("`args` takes a list or text, not a mapping")
    if isinstance(value, list | tuple):
        return _Arguments(as_text(item) for item in value)
    return _Arguments([] if str(value) in ("null", "~") else shlex.split(as_text(value)))


@jinja2.pass_context
def _mark(context: Context, value: Any) -> str:
    slots: shell.Slots = context[_SLOTS]
    if type(value) is jinja2.Undefined:  # an inline `if` without `else`
        return ""
    return slots.mark(list(value) if isinstance(value, _Arguments) else as_text(value))


# Jinja's comments are moved out of the way, since `${#list[@]}` is ordinary shell.
_JINJA = _Sandbox(
    undefined=jinja2.StrictUndefined, finalize=_mark, comment_start_string="\0#", comment_end_string="#\0"
)
_JINJA.filters["args"] = _arguments
_compile = lru_cache(maxsize=1024)(_JINJA.from_string)


def verbatim(text: str) -> str:
    """A template that gives exactly `text`."""
    if "{{" not in text and "{%" not in text:
        return text
    return "{% raw %}" + text.replace("{%", "{{% endraw %}{% raw %}%") + "{% endraw %}"


@lru_cache(maxsize=1024)
def names_in(template: str) -> set[str]:
    try:
        return meta.find_undeclared_variables(_JINJA.parse(template))
    except jinja2.TemplateSyntaxError:
        return set()


class Values:
    """What the templates of one run may use. More names are added as they become known."""

    def __init__(self, point: Point) -> None:
        if shell.RESERVED.search(text := as_text(point)):
            raise ProfsweepError(f"The sweep point {text!a} holds a character that no command can carry. Remove it.")
        self.names: dict[str, Any] = for_template(point)
        self.add(run_dir=shell.variable("PROFSWEEP_RUN_DIR"), python=sys.executable, environ=_JobEnvironment())

    def add(self, **names: Any) -> None:
        self.names = names | self.names

    def render(self, source: Scalar, is_code: bool) -> str:
        if shell.RESERVED.search(source):
            raise ProfsweepError(f"{source.origin}: {source!a} holds a character that no command can carry. Remove it.")
        if is_code and re.search("[\u00a0\u200b]", re.sub("'[^']*'|\"[^\"]*\"", "", source)):
            raise ProfsweepError(
                f"{source.origin}: {source!a} has a no-break or zero-width space. Type an ordinary one."
            )
        text = str(source)
        if "{{" in source or "{%" in source:
            text = self._fill(source, is_code)
        if is_code and (opener := shell.unclosed(text)):
            raise ProfsweepError(f"{source.origin}: `{source}` opens a {opener} and never closes it.")
        return text

    def render_here(self, source: Scalar, is_code: bool) -> str:
        """For a setting that is needed before the job starts: `environ` is then the environment of this process."""
        try:
            return shell.expand(self.render(source, is_code), os.environ)
        except KeyError as error:
            raise ProfsweepError(
                f"{source.origin}: `{source}` is needed before the job starts, and ${error.args[0]} is not set here."
            ) from error

    def _fill(self, source: Scalar, is_code: bool) -> str:
        slots = shell.Slots()
        try:
            marked = _compile(str(source)).render({**self.names, _SLOTS: slots})
            return slots.fill_code(marked) if is_code else slots.fill_text(marked)
        except shell.UnsafePlaceError as error:
            raise ProfsweepError(
                f"{source.origin}: the value `{error}` cannot be kept as text where `{source}` puts it (in backticks, "
                "a here-document, a comment, ${...} or $((...))). Pass it through `env` and use that variable."
            ) from error
        except jinja2.UndefinedError as error:
            name = re.fullmatch(r"'(\w+)' is undefined", str(error))
            fix = suggest(name[1], self.names) if name else "Check the keys of the sweep's mappings."
            raise ProfsweepError(f"{source.origin}: in `{source}`: {error}. {fix}") from error
        except jinja2.TemplateSyntaxError as error:
            raise ProfsweepError(
                f"{source.origin}: `{source}` is not a valid template: {error.message} "
                "(literal braces go between {% raw %} and {% endraw %})."
            ) from error
        except (jinja2.TemplateError, ArithmeticError, TypeError, ValueError) as error:
            raise ProfsweepError(f"{source.origin}: `{source}` cannot be worked out: {error}.") from error
