"""What the probe records of the causes of slow training, in real programs. Their times are mostly sleeps."""

import json
import re

import pytest

from tests.rig.captures import Capture, script

pytestmark = pytest.mark.slow

LOOP = """
import argparse, gc, os, time, weakref, torch
from torch.utils.data import DataLoader
{before}
def main():
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    total = 0
    for step in range(100_000):
        loss = model(torch.ones(2, 4)).sum()
        loss.backward()
        optimizer.step()
        {within}
main()
"""
LOADING = """
import argparse, json, os, time, torch
class Slow(torch.utils.data.Dataset):
    def __len__(self):
        return 10_000
    def __getitem__(self, number):
        sum(range(1000))
        time.sleep(0.03)  # slow
        return torch.ones(4)
if __name__ == "__main__":
    {workers}
    loader = torch.utils.data.DataLoader(Slow(), num_workers={given}, {options})  # loader
    model = torch.nn.Linear(4, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.001)
    for batch in loader:
        model(batch).sum().backward()
        optimizer.step()
"""


def marked(run, finding):
    """The comments at the lines that it names."""
    lines = (run.folder / "train.py").read_text().splitlines()
    named = re.findall(r"train.py:(\d+)", run.findings.set_index("id")["lines"][finding])
    return [lines[int(number) - 1].partition("# ")[2] for number in named]


def loop(folder, before="", within="", settings="skip=3 record=40"):
    return Capture(folder, script(folder, LOOP.format(before=before, within=within)), settings=settings).expect()


FLAG = "p = argparse.ArgumentParser(); p.add_argument('-j', '--jobs', type=int, default=1); args = p.parse_args()"


@pytest.mark.parametrize(
    ("workers", "given", "options", "origin"),
    [
        (FLAG, "args.jobs", "", {"name": "--jobs"}),
        (
            "settings = json.load(open('run.json'))",
            "settings['data']['n']",
            "",
            {"name": "n", "file": "run.json", "line": 6},
        ),
        ("pass", "0", "", None),
        ("pass", "1", "multiprocessing_context='spawn'", None),
    ],
    ids=["flag", "config", "no workers", "spawned"],
)
def test_a_wait_for_data_points_at_the_loader_its_slow_line_and_what_sets_its_workers(
    tmp_path, workers, given, options, origin
):
    (tmp_path / "run.json").write_text(json.dumps({"val": {"n": 1}, "data": {"n": 1}}, indent=1))
    command = script(tmp_path, LOADING.format(workers=workers, given=given, options=options))
    run = Capture(tmp_path, command, settings="skip=3 record=30 track_edits=true", fresh=bool(options)).expect()

    loader = run.record()["loader"]
    assert marked(run, "data_loading") == ["loader", "slow"]
    if origin and "file" in origin:
        origin = origin | {"path": str(tmp_path / origin["file"])}
    assert loader["origin"] == origin
    assert loader["computing_s"] < 0.3 * loader["fetching_s"]


@pytest.mark.other_framework
def test_under_lightning_the_wait_is_not_put_on_fit(tmp_path):
    program = LOADING.format(workers="import lightning", given=0, options="").partition("    model =")[0]
    program += """
    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer, self.outputs = torch.nn.Linear(4, 1), []
        def training_step(self, batch):
            loss = self.layer(batch).sum()
            self.outputs.append(loss)  # keeps
            return loss
        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.001)
    lightning.Trainer(enable_progress_bar=False, logger=False).fit(Model(), loader)
"""
    run = Capture(tmp_path, script(tmp_path, program), settings="skip=3 record=30").expect()

    assert marked(run, "data_loading") == ["loader", "slow"]
    assert [(one["name"], one["spot"][3]) for one in run.record()["holders"] if one["keeps_graph"]] == [
        ("Model.outputs", "self.outputs.append(loss)  # keeps")
    ]


@pytest.mark.parametrize("call", ["gc.collect()", "collect()"])
def test_a_collection_that_the_program_asks_for_is_not_its_own_code(tmp_path, call):
    before = "from gc import collect; junk = [[] for _ in range(100_000)]"
    run = loop(tmp_path, before, f"{call}  # asks", "skip=3 record=8")

    assert list(run.findings["id"]) == ["garbage_collection"]
    assert marked(run, "garbage_collection") == ["asks"]


def test_variables_that_hold_objects_grow_or_keep_the_graph_are_found_with_their_lines(tmp_path):
    before = "index = {n: [n] for n in range(80_000)}  # many\nhistory = {'outputs': [], 'losses': []}"
    within = "total = total + loss  # graph\n        history['outputs'].append(torch.ones(2**16))  # grows"
    record = loop(tmp_path, before, within, "skip=3 record=60").record()

    holders = {one["spot"][3].partition("# ")[2]: one for one in record["holders"]}
    assert holders.keys() == {"graph", "grows", "many"}
    assert [name for name, one in holders.items() if one["keeps_graph"]] == ["graph"]
    assert holders["grows"]["grown_mb"] == pytest.approx(15, rel=0.1)
    assert holders["many"]["objects"] == pytest.approx(80_000, rel=0.01)
    assert record["loop_progress"] == [63, 62, 100_000]


def test_weighing_keeps_no_variable_alive_and_wakes_no_lazy_object(tmp_path):
    before = """
class Lazy(dict):
    def __getattribute__(self, name):
        os._exit(3)
    __len__ = __iter__ = lambda self: os._exit(3)
lazy = Lazy(a=1)
"""
    loop(tmp_path, before, "gc.disable(); gone = weakref.ref(loss); del loss; assert gone() is None", "record=60")


@pytest.mark.parametrize("own", ["vars()", "locals()", "(lambda: __import__('sys')._getframe(1).f_locals)()"])
def test_a_program_keeps_the_dict_of_its_variables(tmp_path, own):
    loop(tmp_path, within=f"names = names if step else {own}; assert names['total'] == 0", settings="record=60")


def test_an_attribute_is_placed_in_its_own_class(tmp_path):
    before = """
class Timer:
    def add(self):
        self.values.append(0)
class History:
    def add(self):
        self.values.append(torch.ones(2**16))  # grows
history = History()
history.values = []
"""
    holder = loop(tmp_path, before, "history.add()", "record=60").record()["holders"][0]
    assert (holder["name"], holder["spot"][3].endswith("# grows")) == ("History.values", True)


def test_tracemalloc_is_named_and_left_on(tmp_path):
    run = loop(tmp_path, "import tracemalloc; tracemalloc.start()  # starts", "assert tracemalloc.is_tracing()")
    assert marked(run, "debugging_on") == ["starts"]


def test_what_anomaly_detection_and_threads_cost_is_tried_and_both_are_put_back(tmp_path):
    before = """
many = os.cpu_count() + 1
torch.set_num_threads(many)  # threads
torch.autograd.set_detect_anomaly(True)  # anomalies
"""
    state = "torch.is_anomaly_enabled(), torch.get_num_threads() == many"
    within = f"on = {state}; time.sleep(0.01 + 0.03 * on[0] + 0.02 * on[1]); print('state', *on)"
    run = loop(tmp_path, before, within, "auto")

    savings = run.findings.set_index("id")["saving_pct"]
    assert savings[["debugging_on", "too_many_threads"]].tolist() == pytest.approx([50, 33], abs=20)
    assert (marked(run, "debugging_on"), marked(run, "too_many_threads")) == (["anomalies"], ["threads"])
    assert re.findall("state .*", run.log)[-1] == "state True True"
    assert run.analysis.metrics["step_ms_mean"] > 60


def test_an_aid_that_was_turned_off_again_is_no_suspect(tmp_path):
    run = loop(tmp_path, "with torch.autograd.set_detect_anomaly(True): pass\nos.environ['CUDA_LAUNCH_BLOCKING'] = '1'")
    assert run.record()["suspects"] == []


@pytest.mark.torch2
def test_compiling_again_is_named_with_its_reason_and_its_limit(tmp_path):
    before = "double = torch.compile(lambda x: 2 * x, backend='eager', dynamic=False)  # compiles"
    run = loop(tmp_path, before, "double(torch.ones(step + 2)); time.sleep(0.002)", "skip=15 record=10")

    compiler = run.record()["compiler"]
    assert ("size" in compiler["reason"], compiler["has_given_up"]) == (True, True)
    assert marked(run, "recompiling") == ["compiles"]


def test_a_validation_is_placed_with_the_wait_for_its_loader(tmp_path):
    before = """
def load(_):
    time.sleep(0.05)  # slow
    return torch.ones(4)
def validate(model):
    model.eval()
    with torch.no_grad():
        for batch in DataLoader(range(4), collate_fn=load):  # loader
            model(batch)
    model.train()
"""
    run = loop(tmp_path, before, "time.sleep(0.005); step % 10 == 9 and validate(model)  # calls")

    assert marked(run, "validation") == ["loader", "slow", "calls"]
    assert run.findings.set_index("id")["saving_pct"]["validation"] > 50
