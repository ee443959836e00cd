"""The edits that set an argument: in its call, or else where its value comes from."""

import re
from functools import partial

import libcst as cst
import libcst.matchers as m

from profsweep.tune.patch.calls import argument, with_argument
from profsweep.tune.patch.source_file import SourceFile, UnwritableError

_LITERAL = m.Integer() | m.Float() | m.SimpleString() | m.Name("True") | m.Name("False") | m.Name("None")
# Subclasses and stand-ins of a class that an edit names.
_KIN = {"DataLoader": "Loader", "TrainingArguments": "Arguments|Config"}


def call_for(file: SourceFile, line: int, wanted: cst.Call) -> cst.Call | None:
    """The call on that line which `wanted` stands for."""
    name, calls = file.callee(wanted), file.calls(line)
    keywords = [one.keyword.value for one in wanted.args if one.keyword]
    choices = (
        [call for call in calls if file.callee(call).endswith(name)],
        [call for call in calls if any(argument(call, keyword) for keyword in keywords)],
        [call for call in calls if re.search(f"(__init__|{_KIN.get(name, name)})$", file.callee(call))],
    )
    return next((found[0] for found in choices if found), None)


def set_in_call(file: SourceFile, call: cst.Call, name: str | None, value: cst.BaseExpression, own: object) -> bool:
    """False if the present value is not the call's own to change. `own` is that value, if it is a number."""
    if isinstance(value, cst.Call):
        raise UnwritableError("it needs an import, and an object with the program's other settings")
    if name and name.endswith("persistent_workers") and not _is_expression(call, name):
        if _may_be_unpacked(file, call, name):
            return False
        file.change(call, partial(_persisting, name=name))
        return True
    old = argument(call, name)
    if old is None and (own or _may_be_unpacked(file, call, name)):
        return False
    if old is None or m.matches(old.value, _LITERAL):
        file.change(call, partial(with_argument, name=name, value=value))
        if name == "fused" and (foreach := argument(call, "foreach")):  # PyTorch refuses both
            file.change(foreach, lambda one: one.with_changes(value=cst.Name("None")))
        return True
    # As in int(os.environ.get("WORKERS", 0)).
    getters = m.findall(
        old.value, m.Call(m.Attribute(attr=m.Name("get") | m.Name("getenv")), [m.Arg(), m.Arg(_LITERAL)])
    )
    defaults = [one.args[1].value for one in getters if isinstance(one, cst.Call)]
    if len(defaults) == 1 and file.code(defaults[0]).strip("'\"") == str(own):
        file.change(defaults[0], lambda one: one.with_changes(value=one.value.replace(str(own), file.code(value))))
        return True
    return False


def set_beside_unpacked(file: SourceFile, call: cst.Call, name: str | None, code: str) -> bool:
    """Where a `**` may give the argument too, a second one would be an error. So it is merged into that."""
    unpacked = [one for one in call.args if one.star == "**"]
    if len(unpacked) != 1 or not name or name.endswith("persistent_workers") or argument(call, name):
        return False
    entry = cst.DictElement(cst.SimpleString(file.styled(f'"{name}"')), cst.parse_expression(file.styled(code)))
    file.change(unpacked[0].value, lambda given: cst.Dict([cst.StarredDictElement(_as_one(given)), entry]))
    return True


def extend_first(file: SourceFile, call: cst.Call, suffix: str) -> None:
    """`suffix` is a call of a method, with its dot."""
    if not call.args or call.args[0].star:
        raise UnwritableError("the model is not the call's first argument")
    code = file.styled(suffix)
    file.change(call.args[0].value, lambda model: cst.parse_expression(file.code(model) + code))


def flags_definition(file: SourceFile, flag: str) -> tuple[cst.Call, list[str]] | None:
    """The call that gives argparse or click this flag, with all of the flag's names."""
    for call in file.calls():
        texts = (one.value for one in call.args if not one.keyword)
        names = [str(one.evaluated_value) for one in texts if isinstance(one, cst.SimpleString)]
        if flag in names and file.callee(call) in ("add_argument", "option", "add_option"):
            return call, [name for name in names if name.startswith("-")]
    return None


def set_default(file: SourceFile, definition: cst.Call, own: str, value: str) -> bool:
    old = argument(definition, "default")
    if old is None or file.code(old.value) != own:
        return False
    file.change(definition, partial(with_argument, name="default", value=cst.parse_expression(value)))
    if text := argument(definition, "help"):
        said = re.compile(rf"(default[:=]? ?){own}\b")
        for part in m.findall(text.value, m.SimpleString()):
            file.change(part, lambda one: one.with_changes(value=said.sub(rf"\g<1>{value}", one.value)))
    return True


def set_constant(file: SourceFile, line: int, own: str, value: str) -> None:
    found = [one for one in m.findall(file.module, _LITERAL) if file.line_of(one) == line and file.code(one) == own]
    if len(found) != 1:
        raise UnwritableError(f"line {line} has the value more than once")
    file.change(found[0], lambda _: cst.parse_expression(value))


def _is_expression(call: cst.Call, name: str) -> bool:
    return (old := argument(call, name)) is not None and not m.matches(old.value, _LITERAL)


def _may_be_unpacked(file: SourceFile, call: cst.Call, name: str | None) -> bool:
    """A `**` may give it on another machine, as in `if use_cuda: options.update(num_workers=1)`."""
    has_stars = any(one.star for one in call.args)
    return has_stars and name is not None and argument(call, name) is None and name in file.module.code


def _persisting(call: cst.Call, name: str) -> cst.Call:
    """PyTorch refuses persistent workers where there are none."""
    workers = argument(call, name.replace("persistent_workers", "num_workers"))
    if workers is None or m.matches(workers.value, m.Integer("0")):
        return call
    if isinstance(workers.value, cst.Integer):
        return with_argument(call, name, cst.Name("True"))
    some = cst.Comparison(_as_one(workers.value), [cst.ComparisonTarget(cst.GreaterThan(), cst.Integer("0"))])
    return with_argument(call, name, some)


def _as_one(value: cst.BaseExpression) -> cst.BaseExpression:
    """In parentheses, if an operator beside it would otherwise take it apart."""
    if value.lpar or isinstance(value, cst.Name | cst.Attribute | cst.Subscript | cst.Call | cst.Dict):
        return value
    return value.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])
