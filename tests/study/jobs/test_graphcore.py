import subprocess

import pytest

from profsweep.errors import ProfsweepError

IPU = "command: python train.py\nprofilers: [none, popvision]\nresources: {ipus: 8}\n"


def test_a_run_on_ipus_asks_for_no_gpu_unless_told_to(planned):
    assert "--gpus" not in planned(IPU).runs[0].script
    assert "--gpus-per-node=1" in planned(IPU, "resources.gpus=1").runs[0].script


def test_poprun_gets_its_shape_from_the_resources_under_every_profiler(planned):
    poplar = "poplar: {ipus_per_replica: 2, poprun_args: [--vipu-partition p8, '--mpi-global-args=--tag-output -q']}"
    for run in planned(f"{IPU}launcher: poprun\n{poplar}", "resources.tasks_per_node=2").runs:
        assert (run.launcher, run.record.ranks) == ("mpi", 2)
        assert run.script.endswith(
            "  poprun --num-instances=2 --num-replicas=4 --ipus-per-replica=2 --vipu-partition=p8 "
            "'--mpi-global-args=--tag-output -q' python train.py\n"
        )


@pytest.mark.parametrize("option", ["--num-instances=4", "--num-instances 4"])
def test_poprun_in_the_command_is_left_as_typed_and_gives_the_ranks(planned, option):
    command = f"poprun --num-replicas 8 {option} python train.py"
    run = planned(IPU, f"command={command}").runs[1]
    assert (run.launcher, run.record.ranks) == ("mpi", 4)
    assert run.script.endswith(f"  {command}\n")


def test_instances_on_other_hosts_get_the_probe_and_the_studys_variables(planned):
    poplar = "poplar: {poprun_args: ['--host=a,b', '--mpi-local-args=-x MINE']}\nenv: {SEED: 1}"
    script = planned(f"{IPU}launcher: poprun\n{poplar}", "resources.nodes=2").runs[1].script
    assert "--num-instances=2 --num-replicas=16" in script and script.count("--mpi-local-args") == 1
    assert all(f"-x {name}" in script for name in ("PYTHONPATH", "PROFSWEEP_ADOPT", "SEED", "MINE"))
    assert script.count("--host") == 1


def test_poprun_gets_the_first_hosts_of_the_job_unless_it_is_told_others(planned):
    script = planned(f"{IPU}launcher: poprun", "resources.nodes=2").runs[1].script
    stubs = """scontrol() { [[ $* == 'show hostnames pod[1-3]' ]] && printf '%s\\n' pod1 pod2 pod3; }
    poprun() { printf '%s\\n' "$@"; }; SLURM_JOB_NODELIST='pod[1-3]'
    """
    words = subprocess.check_output(["bash", "-c", stubs + script.splitlines()[-1]], text=True).splitlines()
    assert words[-3:] == ["--host=pod1,pod2", "python", "train.py"]


def test_the_python_that_reads_the_profile_may_lie_in_the_home_folder(planned):
    script = planned(f"{IPU}popvision: {{python: ~/my venv/python}}").runs[1].script
    (line,) = (line for line in script.splitlines() if line.startswith("options=("))
    said = subprocess.check_output(["/bin/bash", "-c", line + '; echo "${options[1]}"'], env={"HOME": "/h"}, text=True)
    assert said == "python=/h/my venv/python\n"


@pytest.mark.parametrize(
    ("assignments", "cause"),
    [
        (["command=POPLAR_ENGINE_OPTIONS={} python train.py"], "Move it to `env`"),
        (["capture.trace_ranks=[0]"], "instances end together"),
        (["launcher=poprun", "resources.ipus=0"], "needs `resources.ipus`"),
        (["launcher=poprun", "resources.tasks_per_node=3"], "cannot be shared evenly"),
        (["launcher=poprun", "poplar.poprun_args=[--num-replicas=2]"], "follows from `resources.ipus`"),
    ],
)
def test_what_cannot_work_is_refused_before_the_queue(planned, assignments, cause):
    with pytest.raises(ProfsweepError, match=cause):
        planned(IPU, *assignments)


@pytest.mark.parametrize(
    ("scripts", "sdk", "already", "sourced"),
    [
        (["enable", "poplar-x/enable.sh"], "", "", ["enable"]),
        (["poplar-x/enable.sh", "popart-x/enable.sh"], "", "", ["poplar-x/enable.sh", "popart-x/enable.sh"]),
        (["enable.sh"], "", "", ["enable.sh"]),
        (["enable", "mine.sh"], "/mine.sh", "", ["mine.sh"]),
        (["enable"], "", "/other", ["Using the Poplar SDK that is already enabled: /other"]),
    ],
)
def test_each_layout_of_the_sdk_is_sourced_once(planned, write, tmp_path, scripts, sdk, already, sourced):
    for name in scripts:
        write(f"my sdk/{name}", f"echo {name}\n")
    script = planned(f"{IPU}poplar: {{sdk: '~/my sdk{sdk}'}}\nsetup: [exit]").runs[0].script
    env = {
        "HOME": str(tmp_path),
        "PATH": "/usr/bin:/bin",
        "PROFSWEEP_OUT": str(tmp_path),
        "PROFSWEEP_SET_UP": "as if in the sandbox",
        "POPLAR_SDK_ENABLED": already,
    }
    assert subprocess.check_output(["bash", "-c", script], env=env, text=True).splitlines() == sourced
