import pytest

from profsweep import ProfsweepError

BASE = """version: 1
limits:
  gpus: 4
  minutes: 60
  max_queued: 5
  profilers: [none, torch, nsys]
  forbidden_options: [--exclusive, --gpu-metrics-devices, --trace=osrt, --sample system-wide, --nodelist]
"""
LOOSER = (
    "version: 1\nextends: base\nlimits: {gpus: 8, minutes: null, profilers: [nsys, dlprof], forbidden_options: null}"
)


@pytest.fixture
def on_site(planned, write):
    write("sites/base.yaml", BASE)
    write("sites/looser.yaml", LOOSER)
    return lambda text, *assignments: planned(f"command: x\nsite: looser\nprofilers: nsys\n{text}", *assignments)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("sweep: {gpus: [1, 8]}", "`resources.gpus` is 8, but site looser allows at most 4"),
        ("resources: {minutes: 61}", "allows at most 60"),
        ("limits: {gpus: 8}", "Only a site recipe can set it"),
        ("resources: {exclusive: true}", "forbids the option `--exclusive`"),
        ("resources: {sbatch_args: --exclusive=user}", "forbids the option `--exclusive=user`"),
        ("resources: {sbatch_args: -w n1}", "forbids the option `-wn1`"),
        ("nsys: {gpu_metrics_devices: all}", "forbids the option `--gpu-metrics-devices=all`"),
        ("nsys: {trace: [cuda, osrt]}", "forbids the option `--trace=cuda,osrt`"),
        ("nsys: {extra_args: [-t, 'cuda,OSRT']}", "forbids"),
        ("nsys: {extra_args: -s system-wide}", "forbids"),
    ],
)
def test_neither_a_study_nor_a_derived_recipe_lifts_a_limit(on_site, config, message):
    with pytest.raises(ProfsweepError, match=message):
        on_site(config)


@pytest.mark.parametrize("profiler", ["torch", "dlprof"])
def test_a_profiler_must_be_offered_by_every_recipe_of_the_chain(on_site, profiler):
    with pytest.raises(ProfsweepError, match=r"Set `profilers` to some of: nsys\."):
        on_site("", f"profilers={profiler}")


def test_what_stays_within_the_limits_is_planned(on_site):
    plan = on_site("resources: {gpus: 4, minutes: 60}\nslurm: {max_queued: 50}\nnsys: {gpu_metrics_devices: none}")
    assert (plan.max_queued, plan.max_minutes, plan.runs[0].allocation.minutes) == (5, 60, 60)
