import json
import subprocess

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from profsweep import ProfsweepError
from profsweep.study.commands import shell
from profsweep.study.settings.scalars import Scalar
from profsweep.study.settings.values import Values, verbatim

ECHO = "printf '%s\\0'"
AWKWARD = st.text(st.sampled_from("ab '\"\\$`(){}%#;&|<>*?!~\n\t=-é"), max_size=12)


def received(code, cwd=None):
    """The arguments that bash gives the program, when the code is started as job.sh starts it."""
    done = subprocess.run(["bash", "-c", f"env {shell.as_program(code)}"], capture_output=True, check=True, cwd=cwd)
    return done.stdout.decode().split("\0")[:-1]


def arguments(planned, config):
    runs = planned("profilers: none\n" + config.replace("ECHO", "printf %s\\\\0")).runs
    return [received(run.settings["command"]) for run in runs]


def test_values_reach_the_command_as_typed(planned):
    typed = ["1e-4", "no", "22.10", "08", "0x1F", "1_000", "null", "2026-01-02", "1:30", "+1", ".5", "True"]
    got = arguments(planned, f"command: ECHO {{{{ v }}}}\nsweep:\n  v: [{', '.join(typed)}]")
    assert got == [[text] for text in typed]


@pytest.mark.parametrize(
    ("template", "around"),
    [
        ("{{ v }}", "{}"),
        ("--a={{ v }}.txt", "--a={}.txt"),
        ('"a {{ v }} b"', "a {} b"),
        ("'a {{ v }} b'", "a {} b"),
        ('"$(printf %s {{ v }}.)"', "{}."),
        ('"it\'s \\" {{ v }}" | cat', "it's \" {}"),
        ("{% set w %}{{ v }}{% endset %}{{ w }}", "{}"),
    ],
)
@settings(max_examples=40, deadline=None, derandomize=True)
@given(value=AWKWARD)
@example(value="$(echo x) {{ 7 * 7 }} {% if x %} `echo y`; echo 'z")
def test_a_value_stays_one_arguments_text_wherever_it_stands(template, around, value):
    code = Values({"v": Scalar(value)}).render(Scalar(f"{ECHO} {template}"), is_code=True)
    assert received(code) == [around.format(value)]


@pytest.mark.parametrize(
    "template",
    ["`echo {{ v }}`", "$(( {{ v }} ))", "${A:-{{ v }}}", "<<END\n{{ v }}\nEND", "# {{ v }}", "${{ v }}", "\\{{ v }}"],
)
def test_a_value_is_refused_where_quoting_could_not_protect_it(template):
    with pytest.raises(ProfsweepError, match="cannot be kept as text"):
        Values({"v": Scalar("$(touch x)\ntouch y")}).render(Scalar(f"cat {template}"), is_code=True)


def test_numbers_calculate_and_switches_test(planned):
    command = "ECHO {{ n * ranks }} {{ n / 2 }} {{ 3 * lr }} {{ n > 7 }} {% if amp %}--amp{% endif %} {{ amp == 'no' }}"
    config = f"command: {command}\nsweep: {{n: [08], lr: [1e-4], amp: [no, yes]}}\nresources: {{gpus: 2}}"
    assert arguments(planned, config) == [
        ["16", "4", "0.0003", "true", "true"],
        ["16", "4", "0.0003", "true", "--amp", "false"],
    ]


def test_args_gives_zero_or_more_arguments(planned):
    config = "command: ECHO x {{ flags | args }}\nsweep:\n  flags: ['', '--a \"b c\"', ['--d', 'e f; g'], []]"
    assert arguments(planned, config) == [["x"], ["x", "--a", "b c"], ["x", "--d", "e f; g"], ["x"]]


def test_a_mapping_moves_its_values_together(planned):
    config = "command: ECHO {{ m.width }} {{ m.items }}\nsweep:\n  m: [{width: 1, items: a}, {width: 2, items: b}]"
    assert arguments(planned, config) == [["1", "a"], ["2", "b"]]


def test_the_run_folder_is_left_for_the_job_to_fill_in(planned, monkeypatch):
    monkeypatch.setenv("PROFSWEEP_RUN_DIR", "/some where")
    config = "command: ECHO {{ run_dir }}/a '{{ run_dir }}/b' {{ run_dir ~ '/c' }}"
    assert arguments(planned, config) == [["/some where/a", "/some where/b", "/some where/c"]]


@pytest.mark.parametrize("code", ["A=1 printenv -0 A", "cd / && printf '1\\0'", "true\nprintf '1\\0'"])
def test_shell_constructs_in_a_command_run_under_the_profiler_too(code):
    assert received(code) == ["1"]


@pytest.mark.parametrize("text", ["a {{ b }}", "{% endraw %} {%- x", json.dumps({"a": {"b": 1}}), "${#list[@]}"])
def test_a_verbatim_command_keeps_its_braces(text):
    assert Values({}).render(Scalar(verbatim(text)), is_code=False) == text
