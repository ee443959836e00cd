import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from profsweep.study.commands import syntax
from profsweep.study.commands.calls import follow


def test_commands_keep_their_lines_blocks_and_statements():
    code = """a 'b; c' \\
  "$(d "e f" | g)" 2>&1 |  # it's
  h >log
cat <<'END' && i
don't; j
END
if k; then
  l=(m # it's
     n)
fi
f() { o; }"""
    found = [(each.words, each.line, each.nested, each.statement) for each in syntax.parse(code)]
    assert [entry for entry in found if entry[0][0] not in ("if", "then", "fi", "{", "}")] == [
        (("a", "'b; c'", '"$(d "e f" | g)"'), 1, False, 1),
        (("h",), 3, False, 1),
        (("cat",), 4, False, 2),
        (("i",), 4, False, 2),
        (("k",), 7, True, 3),
        (("l=(m # it's\n     n)",), 8, True, 3),
        (("function", "f"), 11, False, 4),
        (("o",), 11, True, 4),
    ]


@pytest.mark.parametrize("words", ["$A", '"$A" ${A}x', "'$A'", '"${L[@]}" ${L[@]}', '"a \\\nb" c\\ d', "$B"])
def test_words_expand_as_in_bash(words):
    before = 'A="1 2"; L=(p $A); L+=(q); export B="$A 3"'
    said = subprocess.check_output(["bash", "-c", f"{before}; printf '%s\\n' {words}"], text=True)
    variables = {}
    for simple in syntax.parse(before):
        syntax.assign(simple, variables)
    assert [word for typed in syntax.parse(words)[0].words for word in syntax.expand(typed, variables)] == (
        said.splitlines()
    )


PIECES = [
    *" \n;&|<>(){}'\"`\\#$=",
    "<<",
    "a",
    "if ",
    "fi",
    "srun ",
    "python ",
    "-n",
    "bash -c ",
    "eval ",
    "cd ",
    "env ",
]


@settings(max_examples=500, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_any_text_can_be_followed(tmp_path_factory, code):
    for call in follow(code, tmp_path_factory.getbasetemp(), {}):
        assert call.is_chore or call.file.is_absolute()


def test_scripts_that_call_each_other_end(tmp_path):
    (tmp_path / "a.sh").write_text("bash b.sh\npython t.py")
    (tmp_path / "b.sh").write_text("bash a.sh")
    assert [call.program for call in follow("sh a.sh", tmp_path, {})] == ["a.sh", "t.py"]
