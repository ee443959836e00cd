"""Whether a value is a credential, going by its name and its looks."""

import re
from enum import Enum
from functools import lru_cache

from profsweep.capture import credentials


class Suspicion(Enum):
    """What a name's value must be like to count as a credential."""

    NEVER = "nothing"
    WEAK = "random"
    LIKELY = "letters and digits"
    SURE = "anything"


_SURE = re.compile(
    r"(PASSWORD|PASSWD|PASSPHRASE|SECRET|(API|ACCESS|SECRET|PRIVATE|ACCOUNT|LICEN[CS]E)_?KEY"
    r"|(^|_)(HF|HUB|AUTH|ACCESS|API|BEARER|REFRESH|SESSION)_?TOKEN)$"
)
_LIKELY = re.compile(r"(TOKEN|(^|_)(PASS|PWD))$")
_ORDINARY = re.compile(
    # A tokenizer's tokens.
    r"(^|_)(PAD|[BE]OS|EO[DT]|UNK|SEP|CLS|MASK|SPECIAL|START|STOP|END|NEXT|IMAGE)_TOKEN"
    # Keys that look random and open nothing. The last three are digests in run.json.
    r"|(^|_)(CACHE|HASH|SORT|PUBLIC|P?RNG|RANDOM|ANALYSIS|CAPTURE|SETTINGS)_KEY"
    # Switches, and the name of a secret in Kubernetes.
    r"|^(USE|NO|NOT|ASK)_|PULL_SECRET"
)
_STAND_IN = re.compile(
    r"""
      \*\*\*.* | <.*> | \{.*\} | %(\(\w+\))?s | \.\.\.                # redacted already, or a template
    | \$[{(].* | \$\w+ | `.* | [A-Z]+(_[A-Z]+)+ | TOKEN | KEY | PASSWORD | SECRET   # a variable, or usage text
    | (?i:none|null|true|false|yes|no|on|off|str|auto)
    | -?\d{1,3} | -?\d*\.\d+(e[+-]?\d+)?                              # a count or a figure
    | \W*
    """,
    re.VERBOSE,
)
_PATH = re.compile(r"(~|\.{0,2})/.*|[\w./-]+\.(json|ya?ml|txt|pem|key|env|pt|bin|py)")
_BASE64 = re.compile(r"[A-Za-z0-9/+=]{32,}")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_LONG_RUN = re.compile(r"[A-Za-z0-9]{12,}")
_CHANGE_OF_KIND = re.compile(r"[A-Za-z](?=\d)|\d(?=[A-Za-z])|[a-z](?=[A-Z])")


def as_variable(name: str) -> str:
    """`--api-key`, `apiKey` and `api.key` are all API_KEY."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|\W", "_", name.lstrip("-"), flags=re.ASCII)
    return words.upper()


@lru_cache(4096)
def suspicion(name: str) -> Suspicion:
    variable = as_variable(name)
    if not credentials.is_suspect(variable) or _ORDINARY.search(variable):
        return Suspicion.NEVER
    # In a language model's code and output, a `token` is mostly a piece of text. In a shell it is not.
    if _SURE.search(variable) or name == "--token" or (name.isupper() and _LIKELY.search(variable)):
        return Suspicion.SURE
    return Suspicion.LIKELY if name.isupper() or _LIKELY.search(variable) else Suspicion.WEAK


def is_credential(value: str, level: Suspicion) -> bool:
    if level is Suspicion.NEVER or _STAND_IN.fullmatch(value) or _is_path(value):
        return False
    if level is Suspicion.SURE:
        return True
    if re.search(r"\s", value):
        return False
    is_mixed = len(value) >= credentials.SHORTEST and _has_letter_and_digit(value)
    return looks_random(value) or (level is Suspicion.LIKELY and is_mixed)


def looks_random(value: str) -> bool:
    """True of keys and digests, and false of names such as `resnet50` and `layer1.0.conv1.weight`."""
    return bool(_UUID.search(value)) or any(
        (len(run) >= 16 and _has_letter_and_digit(run)) or len(_CHANGE_OF_KIND.findall(run)) >= 5
        for run in _LONG_RUN.findall(value)
    )


def is_distinctive(value: str) -> bool:
    """Whether it can be searched for. A number or an everyday word would also be found where it means itself."""
    return len(value) >= credentials.SHORTEST and not re.fullmatch(r"[\d.]{,15}|[A-Za-z][a-z_ -]{,10}", value)


def _has_letter_and_digit(value: str) -> bool:
    return bool(re.search(r"\d", value) and re.search(r"[A-Za-z]", value))


def _is_path(value: str) -> bool:
    """One key in 64 that is written in base64 starts with a slash."""
    return bool(_PATH.fullmatch(value)) and not (_BASE64.fullmatch(value) and looks_random(value))
