import pytest

from profsweep.errors import ProfsweepError
from profsweep.probe.job import Capture, Steps
from profsweep.study.jobs.launch import Layout, check, lay_out
from tests.rig.captures import job_in
from tests.rig.notices import figures_of, told


@pytest.mark.parametrize(
    ("launcher", "command", "resources", "expected"),
    [
        ("auto", "python train.py", {"gpus": 1}, ("none", 1, 1, 1)),
        ("auto", "python train.py", {"nodes": 2, "gpus": 4}, ("srun", 2, 4, 8)),
        ("auto", "python train.py", {"tasks_per_node": 3}, ("srun", 1, 3, 3)),
        ("auto", "torchrun train.py", {"nodes": 2, "gpus": 4}, ("torchrun", 2, 1, 8)),
        ("auto", "python -m torch.distributed.run --nproc_per_node=3 train.py", {}, ("torchrun", 1, 1, 3)),
        ("auto", "accelerate launch train.py", {"gpus": 4}, ("torchrun", 1, 1, 4)),
        ("auto", "accelerate launch train.py", {"gpus": 1}, ("none", 1, 1, 1)),
        ("auto", "horovodrun -np 8 python train.py", {"nodes": 2, "gpus": 4}, ("mpi", 2, 4, 8)),
        ("auto", "mpirun --bind-to none -np 2 python train.py -n 9", {}, ("mpi", 1, 2, 2)),
        ("auto", "mpirun python train.py -n 9 --fast", {}, ("mpi", 1, 1, 1)),
        ("auto", "srun python train.py", {"gpus": 2}, ("mpi", 1, 2, 2)),
        ("none", "python train.py", {"gpus": 4}, ("none", 1, 1, 1)),
        ("none", "python train.py", {"gpus": 4, "tasks_per_node": 4}, ("none", 1, 1, 4)),
    ],
)
def test_the_layout_follows_the_launcher(launcher, command, resources, expected):
    assert lay_out(launcher, command, {"nodes": 1, "gpus": 0, **resources}) == Layout(*expected)


@pytest.mark.parametrize(
    ("launcher", "command", "expected"),
    [
        ("torchrun", "python train.py", "torchrun --no-python python train.py"),
        ("mpi", "aifs-train a=1", "mpirun -np 4 aifs-train a=1"),
        ("torchrun", "torchrun train.py", "torchrun train.py"),
        ("torchrun", "bash go.sh", "bash go.sh"),
        ("srun", "python train.py --rank $RANK", "bash -c 'python train.py --rank $RANK'"),
        ("srun", "python train.py --data $RANKED", "python train.py --data $RANKED"),
        ("torchrun", "A=1 python t.py", "torchrun --no-python bash -o pipefail -c 'A=1 python t.py'"),
        ("mpi", "cd src && ./run.sh", "bash -o pipefail -c 'cd src && ./run.sh'"),
    ],
)
def test_a_command_gets_its_launcher_and_its_ranks_own_variables(launcher, command, expected):
    assert Layout(launcher, 1, 4, 4).program(command) == expected


def test_srun_states_its_own_layout_and_each_rank_gets_its_share_of_threads(planned):
    [run] = planned("command: train\nprofilers: [none]\nresources: {nodes: 2, gpus: 4, cpus: 32}").runs

    assert "srun --nodes=2 --ntasks=8 --ntasks-per-node=4 --cpus-per-task=8 " in run.script
    assert (job_in(run.script).launcher, job_in(run.script).threads) == ("srun", 8)


def test_capture_settings_reach_the_task(planned):
    config = """
        command: train
        profilers: [torch, nsys]
        resources: {gpus: 4}
        steps: {epoch: true, skip: 2, marker: "train:step"}
        capture: {trace_ranks: [0, 3], secrets: [LICENCE], sample_seconds: 0}
        torch: {collect: "logs/**/*.json"}
        nsys: {operator_ranges: false}
    """
    torch, nsys = (run.script for run in planned(config).runs)

    assert job_in(torch).steps == Steps(epoch=True, skip=2, marker="train:step")
    assert job_in(torch).capture == Capture(trace_ranks=[0, 3], secrets=["LICENCE"], sample_seconds=0)
    assert (job_in(torch).collect, job_in(nsys).collect) == ("logs/**/*.json", "")
    assert "  operator_ranges=false\n" in nsys
    assert "--operator" not in nsys


def test_a_path_may_use_a_variable_that_only_the_job_knows(planned):
    [run] = planned("command: train\nprofilers: none\nsetup: DISK=/fast\nscratch: '{{ environ.DISK }}/work'").runs

    assert (job_in(run.script).scratch, "\nexport DISK\n" in run.script) == ("${DISK}/work", True)


def test_an_own_template_with_the_supervisors_former_options_is_refused_before_the_queue(planned, write):
    write("templates/launch.sh.j2", 'exec "${capture[@]}" supervise --out "$profsweep_out" {{ default_steps.skip }}')

    with pytest.raises(ProfsweepError, match=r"launch\.sh\.j2 gives the supervisor options that it no longer takes"):
        planned("command: train")


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("steps: {record: 5, duration: 30}", "`duration` and `record`, which belong to different windows"),
        ("steps: {delay: 5}", "no `duration`"),
        ("launcher: none\nresources: {nodes: 2}", "only one of the 2 nodes"),
        ("capture: {trace_ranks: [8]}", "names no rank"),
        ("profilers: [nsys]\nnsys: {extra_args: ['-o report']}", "`nsys` cannot hold `-o`"),
        ("env: {WANDB_API_KEY: 0123456789abcdef}", "`env.WANDB_API_KEY` looks like a credential"),
    ],
)
def test_settings_that_would_fail_in_the_job_are_refused_before_the_queue(planned, setting, message):
    with pytest.raises(ProfsweepError, match=message) as refusal:
        planned(f"command: train\n{setting}")

    assert "0123456789" not in str(refusal.value)


def shapes(plan):
    return [(run.launcher, run.allocation.nodes, run.record.resources["gpus"], run.record.ranks) for run in plan.runs]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("torchrun --standalone --nproc_per_node=2 t.py --nproc_per_node=5", ("torchrun", 1, 2, 2)),
        ("torchrun --nnodes 2:2 --nproc 4 -m pkg.train", ("torchrun", 2, 4, 8)),
        ("python -u -m torch.distributed.run --nproc-per-node '3' t.py", ("torchrun", 1, 3, 3)),
        ("cd src && A=1 conda run -n e torchrun --nproc_per_node 2 t.py | tee log", ("torchrun", 1, 2, 2)),
        ('bash -c "N=2; torchrun --nproc_per_node=\\$N t.py"', ("torchrun", 1, 2, 2)),
        ("torchrun --nproc_per_node=$UNKNOWN t.py", ("torchrun", 1, 1, 1)),
        ("torchrun --nproc_per_node={{ gpus }} --nnodes=2 t.py", ("torchrun", 2, 1, 2)),
        ("accelerate launch --multi_gpu --num_machines 2 --num_processes 8 t.py", ("torchrun", 2, 4, 8)),
        ("accelerate launch t.py --num_processes 8", ("none", 1, 1, 1)),
        ("deepspeed --num_nodes=2 --num_gpus=4 t.py --deepspeed ds.json", ("torchrun", 2, 4, 8)),
        ("mpirun --mca btl self,tcp --oversubscribe -x A -np 4 ./train -n 9", ("mpi", 1, 4, 4)),
        ("mpirun -np 8 --map-by ppr:4:node python t.py", ("mpi", 2, 4, 8)),
        ("horovodrun -np 4 -H a:2,b:2 python t.py", ("mpi", 2, 2, 4)),
        ("srun -N2 -n4 --label python t.py", ("mpi", 2, 2, 4)),
    ],
)
def test_the_commands_launcher_sets_the_ranks_in_place_of_our_defaults(planned, command, expected):
    plan = planned("profilers: none", f"command={command}")
    assert (shapes(plan), plan.warnings) == ([expected], [])


def test_the_ranks_may_be_swept_and_the_recipes_cpus_follow(planned, write):
    write("mine.yaml", "version: 1\nresources: {cpus: '{{ 7 * gpus }}'}")
    config = "site: mine.yaml\nprofilers: none\nsamples_per_step: '{{ 10 * ranks }}'\nsweep: {n: [1, 2]}\n"
    runs = planned(config + "command: torchrun --nproc_per_node={{ 2 * n }} t.py").runs
    assert [(run.record.samples_per_step, run.record.resources["cpus"]) for run in runs] == [(20, 14), (40, 28)]


@pytest.mark.parametrize(
    "config",
    [
        "command: '{{ by | args }} t.py'\nsweep: {by: [python, torchrun --nproc_per_node=2]}",
        "command: '{% if n > 1 %} torchrun --nproc {{ n }} {% else %} python {% endif %} t.py'\nsweep: {n: [1, 2]}",
        "command: $BY t.py\nenv: {BY: '{{ by }}'}\nsweep: {by: [python, torchrun --nproc_per_node=2]}",
    ],
)
def test_the_launcher_itself_may_be_swept(planned, config):
    plan = planned(f"profilers: none\n{config}")
    assert shapes(plan) == [("none", 1, 1, 1), ("torchrun", 1, 2, 2)]
    assert "--no-python" not in plan.runs[1].script


def test_a_value_that_only_mentions_a_launcher_names_none(planned):
    config = "profilers: none\ncommand: python t.py --by {{ by }} --fast\nsweep: {by: [torchrun]}\nresources: {gpus: 2}"
    assert shapes(planned(config)) == [("srun", 1, 2, 2)]


def test_a_launcher_in_a_script_counts_if_it_surely_runs(planned, write):
    write("src/go", '#!/bin/bash\ncd "$(dirname "$0")"\nN=4\ntorchrun \\\n  --nproc_per_node=$N t.py\n')
    write("src/either.sh", "if [ $A ]; then torchrun --nproc_per_node=4 t.py; else python t.py; fi")
    plan = planned("profilers: none\nsetup: cd src\ncommand: ./go")
    assert (shapes(plan), plan.runs[0].script.split()[-2:]) == ([("torchrun", 1, 4, 4)], ["\\", "./go"])
    assert shapes(planned("profilers: none\ncommand: bash src/either.sh")) == [("none", 1, 1, 1)]
    [warning] = planned("command: bash src/either.sh\nresources: {gpus: 4}").warnings
    assert warning.id == "launcher_in_every_task"
    assert (warning.figures["where"], warning.figures["tasks"]) == ("src/either.sh:1", 4)


@pytest.mark.parametrize(
    ("resources", "expected", "warning", "figures"),
    [
        ("{gpus: 0}", ("torchrun", 1, 0, 2), None, {}),
        ("{gpus: 1, tasks_per_node: 2}", ("torchrun", 1, 1, 2), None, {}),
        ("{gpus: 1}", ("torchrun", 1, 1, 1), "launcher_starts_other_ranks", {"started": 2, "key": "gpus", "ranks": 1}),
        (
            "{tasks_per_node: 3}",
            ("torchrun", 1, 1, 3),
            "launcher_starts_other_ranks",
            {"started": 2, "key": "tasks_per_node", "ranks": 3},
        ),
        ("{nodes: 2}", ("torchrun", 2, 2, 4), "launcher_expects_other_nodes", {"expected": 1, "nodes": 2}),
    ],
)
def test_the_config_wins_over_the_command_and_a_contradiction_is_named(planned, resources, expected, warning, figures):
    plan = planned(f"profilers: none\ncommand: torchrun --nnodes=1 --nproc_per_node=2 t.py\nresources: {resources}")
    assert shapes(plan) == [expected]
    figures = {"where": "config.yaml:2", "program": "torchrun", **figures}
    assert told(plan.warnings) == ([(warning, figures)] if warning else [])


def test_a_limit_that_the_launcher_breaks_is_put_down_to_it(planned):
    with pytest.raises(ProfsweepError, match=r"at most 8\. The command's launcher set `resources\.gpus`"):
        planned("site: lumi\ncommand: mpirun -np 16 python t.py")


@pytest.mark.parametrize(
    ("source", "launcher"),
    [
        ("mp.spawn(work, nprocs=4)", "none"),
        ("from torch.multiprocessing import spawn\nspawn(work,\n  (), 4)", "none"),
        ('os.environ["RANK"] = str(rank)\ntorch.multiprocessing.start_processes(work)', "none"),
        ("dist.init_process_group('gloo', rank=rank)\nmp.Process(target=work).start()", "none"),
        ("accelerate.notebook_launcher(work, num_processes=4)\nnotebook_launcher(work)", "none"),
        ("dist.init_process_group('gloo')\nmp.Process(target=log).start()", "srun"),
        ("# mp.spawn(work)\nmp.set_start_method('spawn')\nseeds = sequence.spawn(4)", "srun"),
        ("this is not Python: mp.spawn(", "srun"),
    ],
)
@pytest.mark.parametrize("command", ["python -u pkg/t.py", "cd pkg && python t.py", "python -m pkg.t"])
def test_a_program_that_spawns_its_ranks_is_started_once(planned, write, source, launcher, command):
    write("pkg/t.py", source)
    plan = planned(f"profilers: none\ncommand: {command}\nresources: {{gpus: 4}}")
    assert (shapes(plan), plan.warnings) == ([(launcher, 1, 4, 4)], [])


def test_a_program_that_may_spawn_or_be_launched_stays_under_srun_with_a_warning(planned, write):
    write("t.py", 'work() if "LOCAL_RANK" in os.environ else mp.spawn(work)')
    config = "profilers: none\ncommand: python t.py\nresources: {gpus: 4}"
    plan = planned(config)
    assert shapes(plan) == [("srun", 1, 4, 4)]
    assert figures_of(plan.warnings, "may_spawn_ranks")["setting"] == "launcher: none"
    assert planned(config, "launcher=srun").warnings == []
    [run] = planned(config, "resources.nodes=2", "resources.tasks_per_node=1").runs
    assert (run.allocation.tasks_per_node, run.record.ranks) == (1, 8)


@pytest.mark.parametrize("steps", ["auto", "epoch", {"marker": "t:step"}])
def test_a_window_without_numbers_passes_the_check(steps):
    assert check({"steps": steps, "resources": {"gpus": 1}}, Layout("none", 1, 1, 1), []) is None
