"""The edits that add, wrap or remove statements."""

import re

import libcst as cst
import libcst.matchers as m

from profsweep.tune.patch.calls import name_of
from profsweep.tune.patch.source_file import SourceFile, Statements, UnwritableError

_OF_THE_UPDATE = re.compile(r"\b(backward|zero_grad|step)\s*\(")


def put_above(file: SourceFile, line: int, code: str) -> None:
    try:
        new = cst.parse_statement(file.styled(code))
    except cst.ParserSyntaxError as error:
        raise UnwritableError("the model has no name where the training begins") from error
    body, place = file.statement(line)
    has_gap = any(not one.comment for one in getattr(body[place], "leading_lines", ()))
    file.replace(body[place], 0, lambda _: [new.with_changes(leading_lines=[cst.EmptyLine(indent=False)] * has_gap)])


def put_around(file: SourceFile, line: int, header: str) -> None:
    """The forward pass, and its loss if that follows before the update."""
    body, first = file.statement(line)
    if _OF_THE_UPDATE.search(file.code(body[first])) or not isinstance(body[first], cst.SimpleStatementLine):
        raise UnwritableError("the forward pass has no statement of its own")
    last = first
    for place in range(first, len(body)):
        if _OF_THE_UPDATE.search(file.code(body[place])) and "zero_grad" not in file.code(body[place]):
            break
        if any("loss" in file.code(target).lower() for target in m.findall(body[place], m.AssignTarget())):
            last = place
            break
    block = cst.parse_statement(f"{file.styled(header)}\n    pass")

    def wrap(statements: Statements) -> Statements:
        inner = [statements[0].with_changes(leading_lines=[]), *statements[1:]]
        leading = getattr(statements[0], "leading_lines", ())
        return [block.with_changes(leading_lines=leading, body=cst.IndentedBlock(inner))]

    file.replace(body[first], last - first + 1, wrap)


def switch_off(file: SourceFile, line: int) -> None:
    """Removes the statement that turns a debugging aid on. What stood in its `with` stays."""
    body, place = file.statement(line)
    statement = body[place]
    anomalies = m.Call(m.MatchIfTrue(lambda callee: name_of(callee).endswith("detect_anomaly")))
    literal = m.Arg(m.SimpleString() | m.Integer())
    is_on = anomalies & m.Call(args=[m.ZeroOrMore(m.Arg(m.MatchIfTrue(_is_no_variable)))])
    sets_variable = m.Assign([m.AssignTarget(m.Subscript())], m.SimpleString())
    turns_on = m.OneOf(m.Expr(is_on), sets_variable, m.Expr(m.Call(args=[literal, literal])))
    if m.matches(statement, m.With([m.WithItem(is_on, asname=None)], m.IndentedBlock())):
        file.replace(statement, 1, lambda found: list(found[0].body.body))  # type: ignore[attr-defined]
    elif m.matches(statement, m.SimpleStatementLine([turns_on])):
        file.replace(statement, 1, lambda _: [])
    else:
        raise UnwritableError("a setting of the program's decides whether the aid is on")


def _is_no_variable(value: cst.BaseExpression) -> bool:
    """A variable is likely to be a flag of the program's, which is the thing to change."""
    return m.matches(value, m.Name("True")) or not isinstance(value, cst.Name | cst.Attribute | cst.Subscript)
