"""What a kernel's name says about it, by the rules of knowledge/kernels.yaml."""

import re
from functools import cache, lru_cache
from typing import Any, NamedTuple

from profsweep.analysis import knowledge

# The families whose work could run on tensor cores.
MATRIX_FAMILIES = ("matmul", "convolution", "attention")
SHORT_NAME_LENGTH = 80
_NOISE = re.compile(r"^void |\(anonymous namespace\)::|<unnamed>::|^std::enable_if<.*?>::type ")
_WRAPPER = re.compile(r"(^|::)(device_)?kernel\d?$|^kentry$|::kentry$", re.IGNORECASE)
_FUNCTOR = re.compile(
    r"\b(?!gpu_kernel|\w*elementwise|(?:A|B)?(?:Un|Bin)aryFunctor|\w+OpS\w+Functor)\w+(?:Functor\w*|_kernel\w*|KernelImpl|Ops)\b"
)
# What NVIDIA's tools and the C++ library spell differently, besides casts and the parameters of functions.
_SPELLING = re.compile(r"(?:\(anonymous namespace\)|<unnamed>|\w+)::|\b(?:const|void)\b|(?<=\d)[ul]+\b")
_IN_BRACKETS = re.compile(r"\([^()]*\)")


class KernelClass(NamedTuple):
    family: str
    tensor_cores: str
    precision: str
    rule: str


@lru_cache(maxsize=1 << 16)
def classify(name: str) -> KernelClass:
    name = _NOISE.sub("", name)
    function = _function(name)
    views = {"name": name, "function": name if _WRAPPER.search(function) else function}
    rule = _first("families", views) or {"id": "", "family": "other"}
    matched = [rule["id"]] if rule["id"] else []
    if not (uses := rule.get("tensor_cores")):
        verdict = _first("tensor_cores", views)
        uses = verdict["uses"] if verdict else "unknown"
        matched += [verdict["id"]] if verdict else []
    precision = knowledge.first_match("kernels", "precision", name)
    return KernelClass(rule["family"], uses, precision, ", ".join(matched))


@lru_cache(maxsize=1 << 16)
def short_name(name: str) -> str:
    """The function without namespaces, and for a generic one what it was made for."""
    name = _NOISE.sub("", name)
    function = _function(name)
    short, rest = function.rpartition("::")[2], name[len(function) + 1 :]
    if _WRAPPER.search(function) and (inner := _function(rest).strip(">")):
        short = inner
    elif re.search("elementwise|reduce_kernel|multi_tensor", short) and (functor := _FUNCTOR.search(rest)):
        short = f"{short}<{functor[0]}>"
    short = short or name
    return short if len(short) <= SHORT_NAME_LENGTH else f"{short[: SHORT_NAME_LENGTH - 3]}..."


def identity(name: str) -> str:
    """The same for a kernel in every profiler's words: its function and the arguments of its template."""
    name, found = _SPELLING.sub(" ", re.sub(r"\(instance (\d+)\)", r" \1", name)), 1
    while found:
        name, found = _IN_BRACKETS.subn(" ", name)
    return " ".join({"true": "1", "false": "0"}.get(word, word) for word in re.findall(r"-?\w+", name))


def _function(name: str) -> str:
    return re.split(r"[<(]", name, maxsplit=1)[0]


def _first(section: str, views: dict[str, str]) -> dict[str, Any] | None:
    return next((rule for rule, view, pattern in _rules(section) if pattern.search(views[view])), None)


@cache
def _rules(section: str) -> list[tuple[dict[str, Any], str, re.Pattern[str]]]:
    rules = knowledge.load("kernels")[section]
    return [
        (rule, view, knowledge.any_of(rule[view])) for rule in rules for view in ("function", "name") if view in rule
    ]
