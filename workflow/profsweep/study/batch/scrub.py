"""Takes the credentials out of a script's text. Each becomes a variable, which the user's shell can give the job."""

import re

from profsweep.capture.credentials import find_secrets
from profsweep.results.notices import notice
from profsweep.study.batch.directives import Notes

_VALUE = (
    r"""(?P<value>'[^'\n]*'|"(?:[^"$`\n\\]|\\.)*"|"""
    r"""(?!-)(?:[^\s'"$`;&|<>(){}\\]|\\[^\s"])+(?![^\s'";&|<>)}\\,]))"""
)
# A value that its name gives away: NAME=value, ${NAME:-value}, --name value, "name": value.
_NAMED = re.compile(
    r"""(?<![\w.-])(?=(?P<name>--[\w.-]+(?=[ \t])|[\w.-]+(?==|:-|["']?:[ \t"']))"""
    rf"""(?:=|:-|["']?:[ \t]*|(?:[ \t]|\\\n)+){_VALUE})"""
)
# One that its place or its form gives away, under the name that it gets.
_UNNAMED = {
    "WANDB_API_KEY": r"wandb(?:[ \t]+login[ \t]+(?:--\S+[ \t]+)*|\.login\(key=)['\"]?(?P<value>[\w-]{20,})",
    "HF_TOKEN": r"\b(?P<value>hf_[A-Za-z0-9]{20,})",
    "API_TOKEN": r"\b(?P<value>(?:gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|nvapi-|AKIA)(?=[\w-]*\d)[\w-]{16,})",
    "AUTH_TOKEN": r"\b(?:Bearer|Basic)[ \t]+(?P<value>(?=\S*[\d=])[\w.~+/=-]{8,})",
    "URL_PASSWORD": r"://[^/\s:@]*:(?P<value>[^/\s@$]+)@",
    "LOGIN_PASSWORD": rf"(?:\blogin\b.*[ \t]-p|\bsshpass[ \t]+-p)[ \t]*{_VALUE}",
    "CURL_PASSWORD": r"""\bcurl\b.*[ \t](?:-u|--user)[ \t]+["']?[^\s:]+:(?P<value>[^\s"'$]+)""",
}
# `--eos_token`, `--sort-key` and `data.key` are ordinary options, unless their values look made up.
_SURELY = re.compile(r"PASSW|PASSPHRASE|_PASS$|SECRET|(API|ACCESS)_?KEY|(^|(HF|HUB|AUTH|ACCESS|API)_)TOKEN$")
_MADE_UP = re.compile(r"(?=.*\d)([A-Za-z0-9+/=-]{8,}|[\w.+/=-]{20,})")


def scrub(text: str, notes: Notes) -> str:
    """Every line keeps its number."""
    found: list[tuple[int, int, str]] = []
    for match in _NAMED.finditer(text):
        name, value = re.sub(r"\W", "_", match["name"].lstrip("-")), match["value"].strip("'\"")
        is_likely = _SURELY.search(name.upper()) or _MADE_UP.fullmatch(value) or (name.isupper() and len(value) >= 8)
        is_other = re.match(r"/|~|\.\.?/|<.*>$|\d{1,3}$", value)  # a path, a tokenizer's token, or a count
        if is_likely and not is_other and find_secrets({name: "*" * len(value)}):
            found.append((*match.span("value"), name.upper()))
    for name, pattern in _UNNAMED.items():
        found += [(*match.span("value"), name) for match in re.finditer(pattern, text)]
    # The same value may stand elsewhere under a harmless name.
    for start, end, name in list(found):
        if len(value := text[start:end].strip("'\"")) >= 8:
            found += [(*match.span(), name) for match in re.finditer(re.escape(value), text)]

    kept, at = [], 0
    for start, end, name in sorted(found, key=lambda span: span[0]):
        if start >= at:
            if text[start - 1 : start] == text[end : end + 1] == "'":
                start, end = start - 1, end + 1
            kept += [text[at:start], f'"${{{name}}}"' if text[start] in "'\"" else f"${{{name}}}"]
            notes.append((text.count("\n", 0, start) + 1, notice("script_credential", variable=name)))
            at = end
    return "".join([*kept, text[at:]])
