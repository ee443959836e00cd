"""A job in the sandbox sees what it would without, and the real files stay as they are."""

import shutil
import subprocess
import sys
import textwrap
import time

import psutil
import pytest

from profsweep.capture.sandbox import closing, layer
from tests.rig.captures import PROGRAMS
from tests.rig.sandbox import tree, write
from tests.rig.waiting import wait_for

FILES = {"out/old.txt": "real\n", "out/gone.txt": "real\n", "data/a/1.txt": "one\n", "data/b/2.txt": "two\n"}


def outcomes(box, command):
    """What it prints in the sandbox, and what it prints afterwards for real. Only the library protects the files."""
    before = tree(box.study)
    inside = box.run(command, "--no-fence")
    assert tree(box.study) == before
    return inside, subprocess.run(command, cwd=box.study, env=box.env, stdout=subprocess.PIPE, text=True).stdout


@pytest.mark.parametrize(("place", "seeds"), [("box", range(20)), ("far_box", range(20, 30))])
def test_random_operations_have_the_results_and_errors_that_they_have_in_a_plain_folder(request, place, seeds):
    box, program = request.getfixturevalue(place), [sys.executable, PROGRAMS / "file_operations.py"]
    subprocess.run([*program, "make", *map(str, seeds)], cwd=box.study, check=True)

    inside, plain = outcomes(box, [*program, "use", *map(str, seeds)])

    assert inside.splitlines() == plain.splitlines()
    assert {"None", "ENOENT", "EEXIST", "ENOTEMPTY", "EISDIR", "EACCES", "ELOOP"} <= set(plain.split())
    assert box.close()
    assert not layer.folder(box.out).exists()


SCRIPTS = {
    "the usual tools": """
        cp -a data copy; mv data/a moved; rm -r data/b; touch -d 2001-01-01 out/old.txt; chmod -R g+w copy
        sed -i s/real/edited/ out/gone.txt; tar cf all.tar copy moved; mkdir x; tar xf all.tar -C x; ln out/old.txt hard
        find . -printf '%p %y %m\\n' | sort; cat out/gone.txt x/moved/1.txt; date -r out/old.txt +%Y; echo */
    """,
    "a working folder that is new or renamed": """
        mkdir -p new/deep; cd new/deep; /bin/pwd; ls ../../out; echo x >../../out/old.txt; cd -P ../..
        mv data new/; cd new/data/a; /bin/pwd; realpath 1.txt ../../../out/old.txt; ls .. ../..
        cat ../../../out/old.txt
    """,
    "programs that the job has made": """
        mkdir bin; cp /bin/bash bin/shell; printf '#!%s/bin/shell -e\\necho $0 $1; rm -r out' "$PWD" >bin/tool
        chmod +x bin/tool; PATH=$PWD/bin:$PATH; env tool one; ls; echo 'echo plain' >bin/tool; env tool
    """,
    "a cleared environment": "env -i /bin/rm out/old.txt; LD_PRELOAD= rm out/gone.txt; ls out",
    "the kernel's links": """
        exec 3<out/old.txt; echo changed >/proc/self/fd/3; echo more >>/proc/self/cwd/out/old.txt; cat out/old.txt
        echo out >/dev/stdout; cat <(echo pipe); echo lost >/dev/null
    """,
    "a repository": """
        git init -q; git add .; git -c user.name=a -c user.email=a@b commit -qm first; git rm -qr data; git status -s
    """,
}


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_shell_script_prints_what_it_would_for_real(box, name):
    write(box.study, FILES)
    inside, plain = outcomes(box, ["bash", "-ec", textwrap.dedent(SCRIPTS[name]) + "\necho end"])
    assert (inside, plain[-4:]) == (plain, "end\n")


def test_so_does_a_program_that_uses_the_c_librarys_own_ways(box, tmp_path):
    compiler = shutil.which("gcc") or pytest.skip("needs gcc")
    subprocess.run([compiler, "-O1", "-D_FORTIFY_SOURCE=2", PROGRAMS / "c_library.c", "-o", tmp_path / "c"], check=True)
    write(box.study, FILES)
    inside, plain = outcomes(box, [tmp_path / "c"])
    assert (inside, "freopen\nsystem" in plain) == (plain, True)


def test_python_imports_loads_and_serves_what_it_has_just_written(box):
    write(box.study, {**FILES, "first.py": ""})
    code = """
        import ctypes, os, shutil, socket, sqlite3, _json, first
        open("second.py", "w").write("print('imported')")
        import second
        print(bool(ctypes.CDLL(shutil.copy(_json.__file__, "./copy.so")).PyInit__json))
        server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
        server.bind("out/socket"), server.listen(), client.connect(server.getsockname())
        with sqlite3.connect("out/new.db") as database:
            database.executescript("pragma journal_mode=wal; create table t(a); insert into t values(1)")
        print(sqlite3.connect("out/new.db").execute("select * from t").fetchall())
    """
    box.env.pop("PYTHONDONTWRITEBYTECODE", None)
    inside, plain = outcomes(box, [sys.executable, "-c", textwrap.dedent(code)])
    assert inside == plain == "imported\nTrue\n[(1,)]\n"
    assert not [path for path in box.close() if "pyc" in path]


def test_a_rank_that_has_read_a_folder_sees_another_ranks_change_at_once(box):
    write(box.study, {f"data/{number}/file": "real" for number in range(30)})
    reader = """
        import os, sys
        for path in sys.stdin:
            print(open(path.strip()).read() if os.path.exists(path.strip()) else "gone", flush=True)
    """
    code = f"""
        import os, subprocess, sys
        reader = subprocess.Popen([sys.executable, "-c", {textwrap.dedent(reader)!r}], stdin=-1, stdout=-1, bufsize=0)
        for number in range(30):
            path = f"data/{{number}}/file"
            reader.stdin.write(f"{{path}}\\n".encode()), reader.stdout.readline()
            if number % 3 == 0:
                open(path, "w").write("new")
            elif number % 3 == 1:
                os.remove(path)
            else:
                os.rename(f"data/{{number}}", str(number))
            reader.stdin.write(f"{{path}}\\n".encode())
            print(reader.stdout.readline().decode().strip())
    """
    assert box.python(code).split() == ["new", "gone", "gone"] * 10


def test_of_ranks_that_race_for_a_name_exactly_one_wins(box):
    write(box.study, {f"locks/{number}": "stale" for number in range(40)})
    code = """
        import os
        for number in range(40):
            os.remove(f"locks/{number}")
        os.fork(), os.fork()
        for number in range(40):
            try:
                os.open(f"locks/{number}", os.O_CREAT | os.O_EXCL)
                os.write(1, b"%d\\n" % number)
            except FileExistsError:
                pass
    """
    assert sorted(map(int, box.python(code).split())) == list(range(40))


def test_a_job_that_copies_or_removes_its_whole_folder_leaves_its_own_run_alone(box):
    write(box.study, FILES)
    box.out = box.study / "results/.profsweep/attempts/run"
    box.out.mkdir(parents=True)
    said = box.shell(f'cp -r . ../copy; ls -A ../copy/results; rm -r ./*; ls; echo kept >"{box.out}/file"')
    assert (said, (box.out / "file").read_text(), (box.study / "out/old.txt").read_text()) == ("", "kept\n", "real\n")


@pytest.mark.parametrize("seconds", [0, 0.013, 0.05, 0.11])
def test_a_kill_at_any_moment_changes_nothing_and_leaves_a_layer_that_can_be_closed(box, seconds):
    program = [sys.executable, PROGRAMS / "file_operations.py"]
    subprocess.run([*program, "make", "1", "2"], cwd=box.study, check=True)
    before = tree(box.study)
    words = box.words([*program, "use", *"12" * 500], "--no-fence")
    job = psutil.Popen(words, cwd=box.study, env=box.env, stdout=subprocess.DEVNULL)
    wait_for(lambda: any(layer.folder(box.out).glob("*.gone")), "the first change")
    time.sleep(seconds)
    for process in [*job.children(), job]:
        process.kill()
    psutil.wait_procs([job])

    closing.close(box.out)

    assert tree(box.study) == before
    assert (layer.folder(box.out).exists(), (box.out / "writes.csv").exists()) == (False, True)
