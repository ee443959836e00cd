import shlex
import subprocess

import pytest

from profsweep import ProfsweepError, paths
from profsweep.probe.job import Steps
from tests.rig.captures import job_in

BASE = "command: python train.py\nprofilers: [dlprof]\n"


def options(run):
    """What the task gets, by running the script's own lines."""
    lines = run.script[run.script.index("aggregation=(") :].partition("\n)\n")[0]
    said = subprocess.run(
        ["bash", "-c", f'{lines}\n)\nprintf "%s\\0" "${{options[@]}}"'], capture_output=True, text=True
    )
    assert not said.stderr
    return said.stdout.split("\0")[:-1]


def test_the_summary_and_the_advice_are_always_asked_for(planned):
    assert options(planned(BASE).runs[0]) == [
        "--reports=summary,expert_systems,detail",
        "--mode=pytorch",
        "--force=true",
    ]
    assert "--reports=all" in options(planned(BASE + "dlprof: {reports: [kernel, all]}").runs[0])


@pytest.mark.parametrize("block", ["dlprof", "analysis"])
def test_the_key_node_and_the_range_change_the_analysis_and_not_the_capture(planned, block):
    choices = ["{}", "{key_node: a/b}", '{key_node: "c $(d)\'"}', "{key_node: a/b, iter_start: 2}", "{iter_stop: 9}"]
    runs = [planned(f"{BASE}{block}: {choice}").runs[0] for choice in choices]
    assert all(run.record.fingerprint == runs[0].record.fingerprint for run in runs)
    assert len({run.analysis_key for run in runs}) == len(choices)
    assert runs[3].analysis == {"key_node": "a/b", "iter_start": 2}
    assert options(runs[2])[-1] == "--key_node=c $(d)'"
    assert options(runs[3])[-2:] == ["--key_node=a/b", "--iter_start=2"]
    assert options(runs[4]) == options(runs[0])
    assert planned(BASE + "dlprof: {mode: tensorflow1}").runs[0].record.fingerprint != runs[0].record.fingerprint


def test_paths_take_the_jobs_home_and_variables_and_run_no_code(planned, monkeypatch):
    monkeypatch.setenv("HOME", "/h")
    monkeypatch.setenv("WORK", "/w")
    run = planned(BASE + "dlprof: {executable: ~/venv/bin/dlprof, output_path: $WORK/a $(b)}").runs[0]
    assert options(run)[-2:] == ["executable=/h/venv/bin/dlprof", "copy_to=/w/a $(b)/default_dlprof"]


def test_the_blocks_window_and_key_node_are_for_its_own_runs_only(planned):
    timed, profiled = planned("""
        command: python train.py
        profilers: [none, dlprof]
        steps: {skip: 2, record: 3, marker: "train:step"}
        analysis: {iter_start: 1}
        dlprof: {delay: 5, duration: 30, key_node: loss, iter_start: 7}
    """).runs
    assert job_in(timed.script).steps == Steps(skip=2, record=3, marker="train:step")
    assert timed.analysis == {"iter_start": 1}
    assert job_in(profiled.script).steps == Steps(delay=5, duration=30, marker="train:step")
    assert profiled.analysis == {"key_node": "loss", "iter_start": 7}


def test_a_window_in_steps_block_reaches_dlprof_in_whole_seconds(planned):
    assert {"--delay=1", "--duration=3"} <= set(options(planned(BASE + "steps: {delay: 0.5, duration: 2.5}").runs[0]))


@pytest.mark.parametrize(
    ("typed", "given"),
    [
        ("-t osrt --cuda-memory-usage true", "--trace=cuda,nvtx,osrt --sample=none --cuda-memory-usage=true"),
        ("--sample=cpu --trace 'nvtx,cudnn,'", "--trace=cuda,nvtx,cudnn --sample=cpu"),
        ("-s cpu", "--trace=cuda,nvtx --sample=cpu"),
    ],
)
def test_nsys_options_keep_the_tracing_that_dlprof_needs(planned, typed, given):
    assert f"--nsys_opts={given}" in options(planned(BASE, f"dlprof.nsys_opts={typed}").runs[0])


@pytest.mark.parametrize(
    ("block", "message"),
    [
        ("{reports: [details]}", "Did you mean `detail`"),
        ("{mode: tensorflow}", "Did you mean `tensorflow[12]`"),
        ("{delay: 5}", "`dlprof.delay` needs `dlprof.duration`"),
        ("{iter_start: 5, iter_stop: 2}", r"`iter_start` \(5\) is after `iter_stop` \(2\)"),
        ("{extra_args: [--key_op loss]}", "cannot hold `--key_op`. Set `dlprof.key_node` instead"),
        ("{extra_args: [--profile_name=x]}", "cannot hold `--profile_name`"),
        ("{extra_args: [train.py]}", "`train.py`, which is not an option"),
        ("{nsys_opts: -d 20}", "cannot hold `-d`. Set `dlprof.duration` instead"),
        ('{nsys_opts: "-t \'cuda"}', "quote that is never closed"),
    ],
)
def test_a_mistake_in_the_block_is_named_before_any_job(planned, block, message):
    with pytest.raises(ProfsweepError, match=message):
        planned(f"{BASE}dlprof: {block}")


def test_a_sites_limits_hold_for_the_options_that_dlprof_hands_to_nsys(planned, write):
    write("strict.yaml", "version: 1\ndescription: x\nlimits: {forbidden_options: [--sample=cpu]}")
    with pytest.raises(ProfsweepError, match="forbids the option `--sample=cpu`"):
        planned(BASE + "site: ./strict.yaml\ndlprof: {nsys_opts: -s cpu}")


def example(planned, name, *assignments):
    runs = planned((paths.EXAMPLES / name / "config.yaml").read_text(), *assignments).runs
    for run in runs:
        subprocess.run(["bash", "-n"], input=run.script, text=True, check=True)
    return {run.name: run for run in runs}


def command(run):
    return shlex.split(run.script.rpartition("-- \\\n")[2])


def test_the_horovod_example_makes_both_passes_of_a_dlprof_session_from_one_capture(planned):
    run = example(planned, "dlprof-horovod")["batch-2048_dlprof"]
    assert command(run) == ["horovodrun", "-np", "1", "python3", "cnn_fmnist.py", "--batch-size=2048"]
    assert "export TF_CPP_MIN_LOG_LEVEL=3\n" in run.script
    wanted = {"--mode=tensorflow2", "--reports=summary,expert_systems,detail", "--delay=5", "--duration=30"}
    assert wanted | {"copy_to=Profile/batch-2048_dlprof"} <= set(options(run))

    text = (paths.EXAMPLES / "dlprof-horovod/config.yaml").read_text().replace("# key_node:", "key_node:")
    [second] = [other for other in planned(text).runs if other.name == run.name]
    assert second.record.fingerprint == run.record.fingerprint
    assert second.analysis["key_node"].endswith("/SparseSoftmaxCrossEntropyWithLogits")


def test_the_pytorch_example_loads_python_and_a_newer_nsys_for_a_short_forced_capture(planned):
    runs = example(planned, "dlprof-pytorch")
    run = runs["batch-64_dlprof"]
    assert "module load python\nmodule load cuda\n" in run.script
    assert "module load cuda" not in runs["batch-64_none"].script
    assert "#SBATCH --gres=gpu:a40:1\n" in run.script
    assert job_in(run.script).steps == Steps(skip=5, record=20)
    assert {"--mode=pytorch", "--force=true", "--nsys_opts=--trace=cuda,nvtx,cudnn,cublas --sample=none"} <= set(
        options(run)
    )
