import pytest

from profsweep import ProfsweepError


@pytest.mark.parametrize(
    ("config", "expected"),
    [
        ("resources: {nodes: 2, gpus: 4}", "--nodes=2 --ntasks-per-node=4 --cpus-per-task=2 --gpus-per-node=4"),
        ("resources: {nodes: 2, gpus: 4}\nslurm: {gpu_request: gpus}", "--gpus=8"),
        ("resources: {gpus: 4}\nslurm: {gpu_request: gpus-per-task}", "--gpus-per-task=1"),
        ("resources: {gpus: 4, tasks_per_node: 3}\nslurm: {gpu_request: gpus-per-task}", "--gpus-per-node=4"),
        ("resources: {gpus: 4}\nlauncher: torchrun", "--ntasks-per-node=1 --cpus-per-task=8"),
        ("resources: {gpus: 3, mem_gb: 1}\nslurm: {memory_request: mem-per-gpu}", "--mem-per-gpu=342M"),
        ("resources: {gpus: 0, mem_gb: 1.5}\nslurm: {memory_request: none}", "--mem=1536M"),
        ("resources: {minutes: 1500, sbatch_args: [--reservation course]}", "--time=25:00:00 --reservation=course"),
        ("resources: {sbatch_args: --gres=gpumem:20G}", "--gres=gpumem:20G --gpus-per-node=1"),
    ],
)
def test_resources_become_sbatch_options(planned, config, expected):
    assert set(expected.split()) <= set(planned(f"command: x\n{config}").runs[0].allocation.options)


def test_the_study_wins_over_the_gpu_type_and_that_over_the_kind_of_job(planned, write):
    write(
        "sites/mine.yaml",
        """
        version: 1
        slurm:
          gpu_jobs: {partition: gpu, qos: short, sbatch_args: --licenses=a}
          gpu_types: {H100: {partition: hopper, sbatch_args: --hint=nomultithread}}
        """,
    )

    def request(resources):
        found = planned(f"command: x\nsite: mine\nresources: {{{resources}}}").runs[0].allocation
        return found.partition, found.qos, found.extra[1:]

    assert request("gpu_type: other") == ("gpu", "short", ["--licenses=a"])
    assert request("gpu_type: H100") == ("hopper", "short", ["--licenses=a", "--hint=nomultithread"])
    assert request("gpu_type: H100, partition: own, qos: null")[:2] == ("own", None)
    assert request("gpu_type: H100, gpus: 0") == (None, None, [])


def test_the_analysis_job_keeps_the_account_and_leaves_the_gpu_queue(planned):
    config = "command: x\nsite: perlmutter\nresources: {nodes: 2, gpus: 4, account: m1, qos: debug}"
    request = planned(config).runs[0].analysis_allocation
    assert (request.account, request.qos, request.constraint, request.nodes, request.extra) == (
        "m1",
        "shared",
        "cpu",
        1,
        [],
    )


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("-p gpu", "Set `resources.partition` instead"),
        ("--gres=tmp:1,gpu:2", "Set `resources.gpus` instead"),
        ("--export=NONE", "profsweep sets it"),
        ("exclusive", "Did you mean `--exclusive`"),
    ],
)
def test_sbatch_args_cannot_contradict_the_request(planned, option, message):
    with pytest.raises(ProfsweepError, match=message):
        planned(f"command: x\nresources: {{sbatch_args: '{option}'}}")
