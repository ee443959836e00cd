"""Sets an argument of a call, in the call's own layout."""

import libcst as cst

_SPACE, _NOTHING = cst.SimpleWhitespace(" "), cst.SimpleWhitespace("")


def name_of(callee: cst.BaseExpression) -> str:
    if isinstance(callee, cst.Attribute):
        return callee.attr.value
    return callee.value if isinstance(callee, cst.Name) else ""


def argument(call: cst.Call, name: str | None) -> cst.Arg | None:
    """With no name, the first that has none."""
    if name is None:
        return next((one for one in call.args if not (one.keyword or one.star)), None)
    return next((one for one in call.args if one.keyword and one.keyword.value == name), None)


def with_argument(call: cst.Call, name: str | None, value: cst.BaseExpression) -> cst.Call:
    if old := argument(call, name):
        return call.with_changes(args=[one.with_changes(value=value) if one is old else one for one in call.args])
    equals = [one.equal for one in call.args if isinstance(one.equal, cst.AssignEqual)]
    new = cst.Arg(value)
    if name:
        new = cst.Arg(value, cst.Name(name), equals[0] if equals else cst.AssignEqual(_NOTHING, _NOTHING))
    if not call.args:
        return call.with_changes(args=[new])

    *others, last = call.args
    between = _between(call)
    has_comma = isinstance(last.comma, cst.Comma)
    closing = last.comma.whitespace_after if isinstance(last.comma, cst.Comma) else last.whitespace_after_arg
    # A comment stays on the line of its argument.
    if isinstance(between, cst.ParenthesizedWhitespace) and isinstance(closing, cst.ParenthesizedWhitespace):
        between = between.with_changes(first_line=closing.first_line)
        closing = closing.with_changes(first_line=cst.TrailingWhitespace())
    last = last.with_changes(comma=cst.Comma(whitespace_after=between), whitespace_after_arg=_NOTHING)
    if has_comma:
        new = new.with_changes(comma=cst.Comma(whitespace_after=closing))
    else:
        new = new.with_changes(whitespace_after_arg=closing)
    return call.with_changes(args=[*others, last, new])


def _between(call: cst.Call) -> cst.BaseParenthesizableWhitespace:
    """What stands before the last argument: a space, or a new line."""
    comma = call.args[-2].comma if len(call.args) > 1 else None
    before = comma.whitespace_after if isinstance(comma, cst.Comma) else call.whitespace_before_args
    if isinstance(before, cst.ParenthesizedWhitespace):
        return before.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=[])
    return before if comma else _SPACE
