import subprocess

import pytest

from profsweep import ProfsweepError


def test_the_atos_recipe_gives_the_heap_size_and_nsys_options_of_its_how_to(planned):
    script = planned("site: ecmwf-atos\ncommand: aifs-train\nprofilers: nsys").runs[0].script
    lines = [line.strip() for line in script.splitlines()]
    for line in [
        "#SBATCH --qos=ng",
        "module load prgenv/nvidia",
        "module load nvidia/22.11",
        "export PGI_ACC_CUDA_HEAPSIZE=8GB",
        "--force-overwrite=true",
        "--trace=nvtx,cuda,cublas,cublas-verbose,cusparse,cusparse-verbose,cudnn",
        "--sample=none",
        "--cuda-memory-usage=true",
        "--stats=true",
        "aifs-train",
    ]:
        assert line in lines
    subprocess.run(["bash", "-n"], input=script, text=True, check=True)


def test_a_studys_template_replaces_a_partial_or_extends_the_script(planned, write):
    write("templates/env.sh.j2", "export SEED={{ params.seed | quote }}\n")
    write(
        "templates/job.sh.j2",
        b'{% extends "builtin/job.sh.j2" %}\r\n{% block setup %}{{ super() }}ulimit -n 4096\r\n{% endblock %}\r\n',
    )
    script = planned("command: x\nsweep: {seed: [007]}\nsetup: [echo first]").runs[0].script
    assert "echo first\nulimit -n 4096\nexport SEED=007\n" in script


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("ok\n{{ nothing }}", r"job.sh.j2:2: the template cannot be rendered: 'nothing' is undefined"),
        ("{% if %}", r"job.sh.j2:1: the template cannot be rendered"),
        ('{% include "gone.j2" %}', "there is no template `gone.j2`"),
        ('{% extends "job.sh.j2" %}', "builtin/"),
    ],
)
def test_a_broken_template_is_named(planned, write, template, message):
    write("templates/job.sh.j2", template)
    with pytest.raises(ProfsweepError, match=message):
        planned("command: x")


def test_only_the_jobs_settings_and_the_watched_contents_make_a_capture_stale(planned, write):
    def keys(more=""):
        run = planned("command: x\nwatch: [src/**/*.py, data]\n" + more).runs[0]
        return repr(run.record.fingerprint), run.analysis_key

    write("src/deep/model.py", "a")
    write("data/list.txt", "a")
    capture, analysis = keys()
    write("src/deep/model.py", "a")
    write("src/notes.txt", "b")
    assert keys("nsys: {sample: cpu}") == (capture, analysis)
    for change in ("analysis: {iter_start: 2}", "samples_per_step: 4"):
        assert keys(change)[0] == capture
        assert keys(change)[1] != analysis
    assert len({capture, keys("env: {A: 1}")[0], keys("setup: results=a")[0], keys("setup: results=b")[0]}) == 4
    write("src/deep/model.py", "b")
    edited = keys()[0]
    write("data/list.txt", "b")
    assert len({capture, edited, keys()[0]}) == 3
