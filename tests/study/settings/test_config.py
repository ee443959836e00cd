import pytest

from profsweep import ProfsweepError

GOOD = "command: python train.py {{ batch }}\nsweep:\n  batch: [1, 2]\nprofilers: [nsys]\nmodules:\n  - cuda\n"
BOMB = "a: &a [x,x,x,x,x,x,x,x,x,x]\n" + "".join(
    f"{b}: &{b} [{', '.join(['*' + a] * 10)}]\n" for a, b in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ("", "config.yaml: `command` is missing"),
        ("comand: x", "config.yaml:1: unknown key `comand`. Did you mean `command`?"),
        ("command: x\nresources:\n  gpu: 2", "config.yaml:3: unknown key `resources.gpu`. Did you mean `gpus`?"),
        ("command: x\nresources: {time: 5}", "Did you mean `minutes`?"),
        ("command: x\nresources: {gpus:2}", "Put a space after the colon"),
        ("command: x\npartition: gpu", "Indent it under `resources:`"),
        ("command: x\nlimits: {gpus: 9}", "Only a site recipe can set it"),
        ("command: x\nresources:\n  mem_gb: 32G", "config.yaml:3: `resources.mem_gb` is `32G`, but must be a number"),
        ("command: x\nresources: {nodes: 0}", "`resources.nodes` must be at least 1, not 0"),
        ("command: x\nprofilers: [nsight]", "config.yaml:2: `profilers` cannot be `nsight`."),
        ("command: x\nprofilers: none, nsys", "Put a list in brackets: [none, nsys]"),
        ("command: x\nsteps: 10", "config.yaml:2: `steps` is `10`, but must be"),
        ("command: x {{ bacth }}\nsweep: {batch: [1]}", "'bacth' is undefined. Did you mean `batch`?"),
        ("command: x {{ batch", "config.yaml:1: `x {{ batch` is not a valid template"),
        ("command: x 'a", "opens a ' and never closes it"),
        ("command: x\nsamples_per_step: {{ batch }}", "config.yaml:2: A value that starts with {{ needs quotes"),
        ("command: {{ python }} x", "needs quotes"),
        ("command: x\nsamples_per_step: '{{ 1 / b }}'\nsweep: {b: [0]}", "cannot be worked out: division by zero"),
        ("command: x\nresources: {gpus: '{{ b }}'}\nsweep: {b: [x]}", "config.yaml:2: `resources.gpus` is `x`"),
        ("command: x\nrepeats: '{{ b }}'", "cannot be a template"),
        ("command: x\ncommand: y", "config.yaml:2: `command` is given twice"),
        ("command: x\nsweep:\n\tb: [1]", "config.yaml:3: is not valid YAML"),
        ("command: x\nsweep:\n\u00a0\u00a0b: [1]", "config.yaml:3: has a no-break"),
        ("command: python\u00a0x", "has a no-break"),
        ("```yaml\ncommand: x\n```", "Remove the Markdown fence"),
        ("command: x\nsweep: '{{ a }}'", "`sweep` must be a list of values"),
        ("command: x\nresources: {account: '{{ environ.NO_SUCH }}'}", "$NO_SUCH is not set here"),
        ("command: x\nsweep: {b: []}", "`sweep.b` has no values"),
        ("command: x\nsweep: {b: [1, 1]}", "lists `1` twice"),
        ("command: x\nsweep:\n  b: 1, 2", "looks like a list without brackets"),
        ("command: x\nsweep: {batch-size: [1]}", "Call it `batch_size`"),
        ("command: x\nsweep: {b: [1]}\ncompare_within: c", "`compare_within` names `c`, which is not swept"),
        ("command: x\nsweep: {b: [1], exclude: [{b: 1}]}", "removes every point"),
        ("command: x\nenv: {A-B: 1}", "config.yaml:2: `env` is `A-B`"),
        (
            "command: x\nsite: ecmwf-ato",
            "config.yaml:2: there is no site recipe `ecmwf-ato`. Did you mean `ecmwf-atos`?",
        ),
        ("command: x\nresources: {sbatch_args: [--time=5]}", "Set `resources.minutes` instead"),
        ('command: x\nresources: {account: "a\\n#SBATCH --x"}', "must be a name without spaces"),
        ("command: !!python/object/apply:os.system [ls]", "must be text"),
        (b"command: caf\xe9", "config.yaml:1: is not UTF-8"),
        (BOMB, "more than the limit of 200,000 values"),
        ("a: &a [*a]", "deeper than the limit of 30"),
        ("a: " + "[" * 5000, "deeper than the limit of 30"),
        ("#" * (1 << 20) + "\n", "larger than the limit of 1 MiB"),
        ("command: x\nrepeats: 99999", "the limit is 10,000"),
        ("command: x\nsweep:\n" + "".join(f"  {a}: [1,2,3,4,5,6]\n" for a in "abcdefghijkl"), "the limit is 100,000"),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_mistake_names_the_file_the_key_and_the_fix(planned, config, message):
    with pytest.raises(ProfsweepError) as raised:
        planned(config)
    assert message in str(raised.value)


@pytest.mark.parametrize(
    "saved",
    [
        b"\xef\xbb\xbf" + GOOD.encode(),
        GOOD.replace("\n", "\r\n"),
        GOOD.replace("\n", "\r"),
        GOOD.encode("utf-16"),
        GOOD.replace(": ", ":\t").replace("\n", "\t\n"),
        GOOD.replace("command", "Command").replace("profilers: [nsys]", "PROFILERS: NSYS"),
        GOOD.replace("\n  - cuda", " cuda"),
        "---\n" + GOOD + "env:\nsetup:\n",
    ],
    ids=["bom", "crlf", "cr", "utf-16", "tabs", "case", "scalar-for-list", "empty-keys"],
)
def test_a_config_works_however_it_was_saved(planned, saved):
    assert planned(saved).runs == planned(GOOD).runs


def test_a_request_takes_variables_from_the_shell_that_submits_it(planned, monkeypatch):
    monkeypatch.setenv("PROJECT", "p123")
    run = planned("command: x\nresources: {account: '{{ environ.PROJECT }}'}").runs[0]
    assert "#SBATCH --account=p123" in run.script


def test_later_layers_win(planned, write):
    write(
        "sites/ours.yaml",
        """
        version: 1
        modules: [gcc]
        per_profiler: {nsys: {modules: [nsight]}}
        setup: [echo site]
        env: {A: site, B: site, C: site}
        nsys: {trace: [cuda, osrt]}
        resources: {cpus: 2, qos: normal}
        slurm: {gpu_jobs: {partition: gpu}}
        """,
    )
    config = """
        site: ours
        command: x
        profilers: [nsys, none]
        modules: [python]
        setup: [echo config]
        env: {B: config, C: null, D: config}
        nsys: {trace: [nvtx]}
        resources: {partition: null, mem_gb: null}
        """
    nsys, none = planned(config, "env.D=typed", "resources.qos=null").runs
    assert nsys.settings["modules"] == ["gcc", "nsight", "python"]
    assert none.settings["modules"] == ["gcc", "python"]
    assert nsys.settings["setup"] == ["echo site", "echo config"]
    assert nsys.settings["env"] == {"A": "site", "B": "config", "D": "typed"}
    assert nsys.settings["nsys"]["trace"] == ["nvtx"]
    assert nsys.allocation.options == [
        "--nodes=1",
        "--ntasks-per-node=1",
        "--cpus-per-task=2",
        "--time=00:20:00",
        "--gpus-per-node=1",
    ]
