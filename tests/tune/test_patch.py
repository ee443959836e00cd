"""Edits, written into the user's files in their own style."""

import subprocess
import textwrap

import pytest

from profsweep.probe.edits import ABOVE, ARGUMENT, AROUND, FIRST_ARGUMENT, SWITCH_OFF
from profsweep.trials.sight import Edit, Note
from profsweep.tune.patch import diff
from profsweep.tune.patch.source_file import UnwritableError
from profsweep.tune.patch.writing import Program, write

WORKERS, PERSISTING = "DataLoader(..., num_workers=VALUE)", "DataLoader(..., persistent_workers=True)"
AUTOCAST = 'with torch.autocast("cuda", dtype=torch.bfloat16):'


def patched(folder, code, text, kind=ARGUMENT, value=3, origin=None, own=0, also=None, **program):
    """The edit is for the line of `code` that has the `@`."""
    file, content = folder / "train.py", textwrap.dedent(code).lstrip("\n")
    line = content[: content.index("@")].count("\n") + 1
    file.write_bytes(content.replace("@", "").encode())
    texts = {"persistent_workers": also, "remedy": text} if also else {"remedy": text}
    notes = {name: Note(edits=[Edit(str(file), line, one, kind, origin)], own=own) for name, one in texts.items()}
    return write(Program([file], **program), notes, dict.fromkeys(texts, True) | {"remedy": value})


def after(folder, *arguments, **options):
    return patched(folder, *arguments, **options).files[folder / "train.py"].decode()


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("a = @DataLoader(data)  # note", "a = DataLoader(data, num_workers=3)  # note"),
        ("@DataLoader(Set(), num_workers = 0)", "DataLoader(Set(), num_workers = 3)"),
        ("@DataLoader(data, shuffle = True)", "DataLoader(data, shuffle = True, num_workers = 3)"),
        ("@DataLoader(\n  data,  # why\n  8,  # so\n)", "DataLoader(\n  data,  # why\n  8,  # so\n  num_workers=3,\n)"),
        ("@DataLoader(data,\n     8)", "DataLoader(data,\n     8,\n     num_workers=3)"),
        ("@DataLoader(\n    data, 8\n)", "DataLoader(\n    data, 8, num_workers=3\n)"),
        ("a = {'num_workers': 1}\n@DataLoader(**a)", "a = {'num_workers': 1}\nDataLoader(**{**a, 'num_workers': 3})"),
        ("@list(make_loader(data, num_workers=0))", "list(make_loader(data, num_workers=3))"),
        ("from a import DataLoader as D\n@D(data)", "from a import DataLoader as D\nD(data, num_workers=3)"),
        ("@DataLoader(num_workers=int(os.getenv('N', '0')))", "DataLoader(num_workers=int(os.getenv('N', '3')))"),
        ("@DataLoader(data, **options)\r\nb = 'é'\r\n", "DataLoader(data, **options, num_workers=3)\r\nb = 'é'\r\n"),
    ],
)
def test_an_argument_follows_the_calls_layout(tmp_path, before, expected):
    assert after(tmp_path, before, WORKERS) == expected


@pytest.mark.parametrize(
    "code",
    [
        "@DataLoader(data, num_workers=cores // 2)",
        "@instantiate(config.loader)",
        "@DataLoader(data",
    ],
)
def test_no_number_is_written_over_a_value_that_comes_from_elsewhere(tmp_path, code):
    with pytest.raises(UnwritableError):
        patched(tmp_path, code, WORKERS)


WITH_FLAG = """
    parser.add_argument('-j', '--workers', default=0, type=int, help='how many (default: 0)')
    @DataLoader(data, num_workers=args.workers)
"""
FLAG = {"name": "--workers"}


def test_a_flag_that_is_not_given_gets_a_new_default_and_workers_persist_only_if_there_are_any(tmp_path):
    assert after(tmp_path, WITH_FLAG, WORKERS, origin=FLAG, also=PERSISTING) == (
        "parser.add_argument('-j', '--workers', default=3, type=int, help='how many (default: 3)')\n"
        "DataLoader(data, num_workers=args.workers, persistent_workers=args.workers > 0)\n"
    )


@pytest.mark.parametrize("given", ["-j 0", "-j0", "--workers=0", "--workers 0"])
def test_a_flag_that_is_given_is_changed_in_the_command_and_in_the_config_that_holds_it(tmp_path, given):
    (config := tmp_path / "config.yaml").write_text(f"command: python train.py {given} --seed 0\n")
    command = f"python train.py {given} --seed 0"
    typed, stored = (
        patched(tmp_path, WITH_FLAG, WORKERS, origin=FLAG, command=command, config=file) for file in (None, config)
    )

    assert typed.command == stored.command == f"python train.py {given[:-1]}3 --seed 0"
    assert (typed.files, typed.lines[0].text) == ({}, f"{given[:-1]}3")
    assert stored.files == {config: f"command: {stored.command}\n".encode()}


def test_a_flag_in_a_batch_script_is_changed_there_unless_a_variable_gives_it(tmp_path):
    (script := tmp_path / "job.sbatch").write_text("#SBATCH -c 8\nsrun python train.py \\\n  -j 0\n")
    patch = patched(tmp_path, WITH_FLAG, WORKERS, origin=FLAG, scripts=[script])
    assert patch.files == {script: script.read_bytes().replace(b"-j 0", b"-j 3")} and patch.lines[0].line == 3

    script.write_text("python train.py -j $N\n")
    with pytest.raises(UnwritableError, match="from a variable"):
        patched(tmp_path, WITH_FLAG, WORKERS, origin=FLAG, scripts=[script])


def test_a_config_file_or_a_constant_is_changed_at_its_own_line(tmp_path):
    (file := tmp_path / "data.yaml").write_bytes(b"test:\r\n  workers: 0\r\ntrain:\r\n  workers: 0  # few\r\n")
    origin = {"name": "workers", "file": file.name, "path": str(file), "line": 4}
    patch = patched(tmp_path, "@DataLoader(num_workers=config.workers)", WORKERS, origin=origin)
    assert patch.files == {file: b"test:\r\n  workers: 0\r\ntrain:\r\n  workers: 3  # few\r\n"}

    origin = {"name": "N", "file": "train.py", "path": str(tmp_path / "train.py"), "line": 1}
    assert after(tmp_path, "N = 0\n@DataLoader(num_workers=N)", WORKERS, origin=origin).startswith("N = 3\n")


def test_a_statement_goes_above_the_loop_and_its_comment_and_is_imported_in_order(tmp_path):
    code = """
        '''Trains.'''

        import argparse
        import os
        def main():
        \tsetup()

        \t# the training
        \t@for batch in loader:
        \t\tpass
    """
    expected = (
        "'''Trains.'''\n\nimport argparse\nimport gc\nimport os\ndef main():\n\tsetup()\n\n\tgc.freeze()\n\n\t# the"
    )
    assert after(tmp_path, code, "gc.freeze()", ABOVE, True).startswith(expected)


@pytest.mark.parametrize(
    ("value", "expected"), [(True, "net.compile()"), ("max-autotune", "net.compile(mode='max-autotune')")]
)
def test_a_value_of_true_leaves_its_argument_out_and_quotes_are_the_files(tmp_path, value, expected):
    assert after(tmp_path, "@fit('net')\n", "net.compile(mode=VALUE)", ABOVE, value) == f"{expected}\nfit('net')\n"


def test_autocast_holds_the_forward_pass_and_its_loss_but_not_the_update(tmp_path):
    code = """
        from torch import nn
        for x, y in loader:
            # forward
            @out = net(x,
                      y)
            loss = cost(out, y)
            loss.backward()
    """
    assert after(tmp_path, code, AUTOCAST, AROUND, True).splitlines() == [
        "import torch",
        "from torch import nn",
        "for x, y in loader:",
        "    # forward",
        f"    {AUTOCAST}",
        "        out = net(x,",
        "                  y)",
        "        loss = cost(out, y)",
        "    loss.backward()",
    ]
    with pytest.raises(UnwritableError):
        patched(tmp_path, "@net(x).sum().backward()", AUTOCAST, AROUND, True)


@pytest.mark.parametrize(
    ("before", "expected"),
    [
        ("a()\n@torch.autograd.set_detect_anomaly(True)\n", "a()\n"),
        ("a()\n@torch.autograd.set_detect_anomaly(2 > 1)\n", "a()\n"),
        ("if on:\n  @os.environ['CUDA_LAUNCH_BLOCKING'] = '1'\n", "if on:\n  pass\n"),
        ("@with torch.autograd.detect_anomaly():\n    a()\n    b()\n", "a()\nb()\n"),
    ],
)
def test_a_debugging_aid_is_removed(tmp_path, before, expected):
    assert after(tmp_path, before, "off", SWITCH_OFF, True) == expected


def test_a_debugging_aid_that_a_flag_turns_on_is_left_to_the_user(tmp_path):
    with pytest.raises(UnwritableError):
        patched(tmp_path, "@torch.autograd.set_detect_anomaly(args.debug)", "off", SWITCH_OFF, True)


def test_the_model_inside_ddp_is_converted_before_it_is_wrapped(tmp_path):
    code = "import torch\nfrom a import DistributedDataParallel as DDP\nnet = @DDP(net.cuda(), [0])"
    text = "DistributedDataParallel(module.to(memory_format=torch.channels_last), ...)"

    assert after(tmp_path, code, text, FIRST_ARGUMENT, True).endswith(
        "DDP(net.cuda().to(memory_format=torch.channels_last), [0])"
    )


@pytest.mark.parametrize("content", [b"a\r\nb\r\n", b"a\nb", b"\xef\xbb\xbfa\x0c\n\xe9b\n"])
@pytest.mark.parametrize("in_repository", [False, True])
def test_git_takes_the_patch_in_the_studys_folder_wherever_that_lies(tmp_path, content, in_repository):
    (file := tmp_path / "study" / "my code" / "tråin.py").parent.mkdir(parents=True)
    file.write_bytes(content)
    if in_repository:
        subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    patch = diff.unified({file: content.replace(b"b", b"c")}, tmp_path / "study")
    subprocess.run(["git", "apply"], input=patch, cwd=tmp_path / "study", check=True)

    assert file.read_bytes() == content.replace(b"b", b"c")
