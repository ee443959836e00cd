"""The two examples, held against what Graphcore's users otherwise do by hand."""

import json
import os
import re
import shutil
import subprocess
import sys
from importlib.util import find_spec

import pytest
import yaml

import profsweep
from profsweep.study import plan
from profsweep.study.settings import config
from tests.rig import poplar
from tests.rig.captures import job_in
from tests.rig.studies import Study

# Graphcore's TensorFlow, as far as the example uses it, on top of the real one. Configuring makes the engine.
TENSORFLOW_ON_IPU = """\
import runpy, sys, types
import poplar_engine, tensorflow as tf

class IPUConfig:
    __slots__ = ("auto_select_ipus",)
    def configure_ipu_system(self):
        sys.engine = poplar_engine.Engine("cluster", ipus=self.auto_select_ipus)
        sys.engine.run()

Has = types.SimpleNamespace
ipu = Has(config=Has(IPUConfig=IPUConfig), ipu_strategy=Has(IPUStrategy=tf.distribute.get_strategy))
sys.modules["tensorflow.python"].ipu = ipu
runpy.run_path("train.py", run_name="__main__")
"""


def runs_of(folder, example):
    profsweep.init(folder, example=example)
    return {run.name: run for run in plan.make(config.load(folder, folder / "config.yaml"), folder / "results").runs}


def test_the_mnist_example_is_the_tutorials_ipujob_without_its_edit_of_the_script(tmp_path, shared):
    note = next(shared.glob("background/000_*")).read_text()
    theirs = yaml.safe_load(note[note.index("apiVersion:") : note.index("After completion")])
    (run,) = runs_of(tmp_path, "ipu-kubernetes").values()
    ours = yaml.safe_load(run.manifest)

    def essentials(job):
        pod = job["spec"]["workers"]["template"]["spec"]
        (container,) = pod["containers"]
        return (
            [job[key] for key in ("apiVersion", "kind")],
            [job["spec"][key] for key in ("jobInstances", "ipusPerJobInstance")],
            [pod[key] for key in ("restartPolicy", "hostIPC", "volumes")],
            [container[key] for key in ("image", "command", "resources", "securityContext", "volumeMounts")],
        )

    assert essentials(ours) == essentials(theirs)
    for line in re.findall(r"(?m)^ +((?:cd examples|python )\S.*|cd examples.*);$", note):
        assert line in run.script
    assert "https://github.com/graphcore/examples.git" in run.script
    assert job_in(run.script).profiler == "popvision" and "enableProfiling" not in run.script


def test_the_dry_run_shows_the_ipujob_and_slurm_is_refused_with_no_cluster_in_reach(tmp_path):
    study = Study(tmp_path, "site: eidf-graphcore\ncommand: python train.py", os.environ | {"KUBECONFIG": os.devnull})
    printed = study.snakemake("local", "-n")
    assert "kind: IPUJob" in printed and "IPU-hours at most: 1.00" in printed
    assert "snakemake --profile local" in study.snakemake("slurm", expect=2)


def test_without_the_client_a_study_on_kubernetes_says_what_to_install(tmp_path, monkeypatch):
    profsweep.init(tmp_path, example="ipu-kubernetes")
    monkeypatch.setenv("KUBECONFIG", os.devnull)
    monkeypatch.setitem(sys.modules, "kubernetes", None)
    with pytest.raises(profsweep.ProfsweepError, match=r"pip install 'profsweep\[kubernetes\]'"):
        profsweep.run(tmp_path)


def test_the_tensorflow_example_sweeps_what_the_note_advises_with_options_that_exist(tmp_path):
    runs = runs_of(tmp_path, "ipu-tensorflow")
    assert len(runs) == 16
    (run,) = (run for name, run in runs.items() if re.fullmatch(r"batch-64.*mixed_float16.*replicas-2_popvision", name))
    assert run.record.samples_per_step == 64 * 16 * 2
    in_order = ["#SBATCH --gres=ipu:2", "sdk=/opt/poplar_sdk", "bin/activate", "system_analyser=true"]
    in_order.append("poprun --num-instances=1 --num-replicas=2 --ipus-per-replica=1 python train.py --batch-size 64")
    assert sorted(in_order, key=run.script.index) == in_order
    assert not re.search("--gpus|--system-analyzer|--use-instance", run.script)
    subprocess.run(["bash", "-n"], input=run.script, text=True, check=True)


@pytest.mark.slow
def test_the_tensorflow_example_gives_throughput_latency_and_use_with_real_keras(tmp_path):
    if not find_spec("tensorflow") or not shutil.which("mpirun"):
        pytest.skip("needs TensorFlow and Open MPI")
    profsweep.init(tmp_path, example="ipu-tensorflow")
    (tmp_path / "on_ipu.py").write_text(TENSORFLOW_ON_IPU)
    settings = {
        "command": "python on_ipu.py --batch-size {{ batch }} --precision {{ precision }}",
        "sweep": {"batch": [4], "precision": ["mixed_float16"], "replicas": [1]},
        "profilers": ["popvision"],
        "poplar": {"sdk": str(poplar.SDK)},
        "setup": None,
        "env": poplar.machine(tmp_path) | {"KERAS_BACKEND": "tensorflow"},
        "resources": {"cpus": 1},
        "popvision": {"sample_seconds": 0.2},
    }
    results = profsweep.run(tmp_path, settings=settings, quiet=True)
    (row,) = results.summary.to_dict("records")
    assert (row["status"], row["steps"], row["ipus_attached"]) == ("ok", 10, 1), json.dumps(row, default=str)
    assert row["samples_per_s"] == pytest.approx(4 * 16 * 1000 / row["step_ms_mean"], rel=1e-3)
    assert row["step_ms_max"] >= row["step_ms_mean"] and row["ipu_compute_pct"] == 60
    assert len(list(results.folder.glob("runs/*/raw/rank0/*.pvti"))) == 1
