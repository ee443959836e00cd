"""Takes the credentials out of a script's text. Each becomes a variable, which the user's shell can give the job."""

import re

from profsweep.results.notices import notice
from profsweep.results.redaction.finding import Found, find
from profsweep.results.redaction.judging import is_distinctive
from profsweep.study.batch.directives import Notes

_EXPANSION = re.compile(r"(?<!\\)[$`]")


def scrub(text: str, notes: Notes) -> str:
    """Every line keeps its number."""
    found = [one for one in find(text) if _is_literal(one, text)]
    # The same value may stand elsewhere under a harmless name.
    for start, end, variable in list(found):
        if is_distinctive(value := text[start:end]):
            found += [Found(*match.span(), variable) for match in re.finditer(re.escape(value), text)]

    kept, at = [], 0
    for start, end, variable in sorted(found, key=lambda one: one.start):
        if start >= at:
            notes.append((text.count("\n", 0, start) + 1, notice("script_credential", variable=variable)))
            reference = f"${{{variable}}}" + "\n" * text.count("\n", start, end)
            if _is_in_single_quotes(start, end, text):
                start, end, reference = start - 1, end + 1, f'"{reference}"'
            kept += [text[at:start], reference]
            at = end
    return "".join([*kept, text[at:]])


def _is_literal(found: Found, text: str) -> bool:
    """A value that the shell puts together is not in the script."""
    return _is_in_single_quotes(found.start, found.end, text) or not _EXPANSION.search(text[found.start : found.end])


def _is_in_single_quotes(start: int, end: int, text: str) -> bool:
    return text[start - 1 : start] == text[end : end + 1] == "'"
