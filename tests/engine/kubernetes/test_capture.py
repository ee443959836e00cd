"""Captures as IPUJobs, on a real API server with a stand-in operator and kubelet."""

import hashlib
import json
import os
import signal
from contextlib import suppress

import psutil
import pytest
import yaml

import profsweep
from profsweep.engine.kubernetes.cluster import Cluster
from tests.rig import poplar
from tests.rig.ipu_operator import Operator
from tests.rig.kube import NAMESPACE, PODS, ApiServer
from tests.rig.studies import Study, without_snakemake
from tests.rig.waiting import wait_for

pytestmark = pytest.mark.slow

BASE = {
    "site": "eidf-graphcore",
    "command": "python train.py",
    "profilers": ["popvision"],
    "steps": {"skip": 1, "record": 4},
    "watch": ["*.py"],
}
RUN = "default_popvision"


@pytest.fixture(scope="module")
def cluster(shared, tmp_path_factory):
    if reason := ApiServer.missing():
        pytest.skip(reason)
    api = ApiServer(tmp_path_factory.mktemp("api"))
    try:
        api.start(shared / "reference/ipujob/graphcore.ai_ipujobs.yaml")
        operator = Operator(api, tmp_path_factory.mktemp("node"))
        operator.start()
        yield operator
        operator.stop()
    finally:
        api.stop()


@pytest.fixture
def make(cluster, tmp_path, monkeypatch):
    """Makes the test's study. Whatever the test does with it, nothing may be left on the cluster.

    Only a study that is started from the command line goes through Snakemake.
    """

    def make(held=False, **config):
        """A `held` job says that it has started, and goes on once the test removes the file `hold`."""
        if held:
            (tmp_path / "hold").touch()
            config["setup"] = [f"echo waiting; while [ -e {tmp_path}/hold ]; do sleep 0.1; done"]
        study = Study(tmp_path, yaml.safe_dump(BASE | config), cluster.api.environment())
        (tmp_path / "train.py").write_text(poplar.PROGRAM)
        return study

    for name in os.environ.keys() - cluster.api.environment().keys():
        monkeypatch.delenv(name)
    monkeypatch.setenv("KUBECONFIG", str(cluster.api.kubeconfig))
    cluster.seen.clear()
    with without_snakemake():
        yield make
    cluster.api.resume()
    assert cluster.api.jobs() == []
    assert not list(tmp_path.glob("results/.profsweep/ipujobs/*"))
    wait_for(lambda: not cluster.api.call("GET", PODS)["items"], "the pods to go with their jobs")
    assert cluster.refusals == []


def start_held(study, *command):
    """Returns once the pod's log has been followed to this machine."""
    process = study.start(*(command or ("profsweep", "run")))

    def followed():
        assert process.poll() is None, said(study)
        return any("waiting" in log.read_text() for log in study.results.glob(".profsweep/attempts/*/job.log"))

    wait_for(followed, "the pod's log")
    return process


def said(study):
    return (study.folder / "output.txt").read_text()


def test_a_two_point_sweep_goes_from_config_to_summary(make, cluster):
    secret = {"metadata": {"name": "tokens"}, "stringData": {"TOKEN": "abc"}}
    cluster.api.call("POST", f"/api/v1/namespaces/{NAMESPACE}/secrets", secret)
    study = make(
        command="{{ python }} train.py run_ms={{ ms }} ipus=2 compute=[6000,6000]",
        sweep={"ms": [5, 150]},
        samples_per_step=32,
        resources={"ipus": 2},
        kubernetes={"secrets": ["tokens"], "labels": {"team": "vision"}},
    )
    printed = study.snakemake("local")
    rows = study.rows()
    assert [(row["param.ms"], row["status"], row["steps"], row["ipus"]) for row in rows.values()] == [
        ("5", "ok", "4", "2"),
        ("150", "ok", "4", "2"),
    ]
    assert "2 to capture on Kubernetes" in printed and "queued as job profsweep-" in printed
    for run in rows:
        folder = study.results / "runs" / run
        assert {"profile.pop", "archive.a"} <= {path.name for path in (folder / "raw/rank0/training").iterdir()}
        assert (folder / "job.log").read_text().count("training starts") == 1
        seen = json.loads((folder / "output/seen.json").read_text())
        assert (seen["files"], seen["TOKEN"]) == (["train.py", "work.py"], "abc")
        assert not seen["cwd"].startswith(str(study.folder))
        stored = cluster.seen[yaml.safe_load((folder / "ipujob.yaml").read_text())["metadata"]["name"]]
        assert stored["spec"]["ipusPerJobInstance"] == "2"
        assert stored["metadata"]["labels"]["team"] == "vision"

    study.profsweep("run")
    assert len(cluster.seen) == 2


def test_code_on_a_volume_runs_and_large_files_survive_a_broken_connection(make, cluster, monkeypatch):
    (cluster.claim("code") / "train.py").write_text(poplar.PROGRAM)
    (cluster.claim("code") / "large").write_bytes(large := os.urandom(9 << 20))
    mount = str(cluster.folder / "work")
    monkeypatch.setattr(cluster, "pod_suffix", "-named-otherwise")
    cluster.kubelet.cut_large_answers = 1
    study = make(
        setup=['cp large "$PROFSWEEP_RUN_DIR"'],
        kubernetes={"workdir": mount, "volumes": [{"claim": "code", "mount": mount, "read_only": True}]},
    )
    (study.folder / "train.py").unlink()
    study.profsweep("run")
    fetched = (study.results / "runs" / RUN / "output/large").read_bytes()
    assert hashlib.sha256(fetched).digest() == hashlib.sha256(large).digest()
    assert cluster.kubelet.cut_large_answers == 0


def test_jobs_that_fail_or_never_start_each_say_why(make):
    usual = {"flag": "fail=false", "image": "graphcore/pytorch:3.3.0", "ipus": 1, "minutes": 5}
    changes = {
        "crashes": {"flag": "fail=true"},
        "too_large": {"flag": "passing_kb=500"},
        "no_image": {"image": "graphcore/pytorch:0"},
        "no_room": {"ipus": 64, "minutes": 0.05},
        "broken-partition": {},
    }
    study = make(
        command="python train.py {{ case.flag }}",
        sweep={"case": [{"name": name} | usual | change for name, change in changes.items()]},
        resources={"ipus": "{{ case.ipus }}"},
        kubernetes={
            "image": "{{ case.image }}",
            "start_minutes": "{{ case.minutes }}",
            "labels": {"case": "{{ case.name }}"},
        },
    )
    assert profsweep.run(study.folder).failed
    rows = {row["param.case.name"]: row for row in study.rows().values()}
    assert [row["status"] for row in rows.values()] == ["failed", "out_of_memory", "failed", "failed", "failed"]
    assert "RuntimeError: the data set is missing" in rows["crashes"]["error"]
    assert rows["too_large"]["tile_peak_kb"] == "710.0"
    assert 'ImagePullBackOff: Back-off pulling image "graphcore/pytorch:0"' in rows["no_image"]["error"]
    assert "did not start within 0.05 min: Waiting for an IPU partition." in rows["no_room"]["error"]
    assert "could not start: The partition could not be created." in rows["broken-partition"]["error"]
    assert rows["no_room"]["host"] == ""


def test_a_set_up_that_hangs_ends_at_the_time_limit(make):
    study = make(held=True)
    (study.folder / "templates").mkdir()
    (study.folder / "templates/pod.sh.j2").write_text('{% set limit_seconds = 8 %}{% include "builtin/pod.sh.j2" %}')
    study.profsweep("run", expect=1)
    assert study.statuses() == {RUN: "timeout"}
    assert "waiting" in (study.results / "runs" / RUN / "job.log").read_text()


@pytest.mark.parametrize(
    ("reason", "status", "cause"),
    [("OOMKilled", "out_of_memory", "Raise `resources.mem_gb`"), (None, "failed", "deleted or evicted")],
)
def test_a_pod_that_is_taken_away_fails_its_run_and_keeps_its_log(make, cluster, reason, status, cause):
    study = make(held=True)
    process = start_held(study)
    (pod,) = cluster.kubelet.containers
    cluster.kill(pod, reason) if reason else cluster.api.call("DELETE", f"{PODS}/{pod}?gracePeriodSeconds=0")
    assert process.wait() == 1
    row = study.rows()[RUN]
    assert row["status"] == status and cause in row["error"]
    assert "waiting" in (study.results / "runs" / RUN / "job.log").read_text()


@pytest.mark.parametrize("command", ["profsweep run", "snakemake --profile local"])
def test_ctrl_c_deletes_the_job(make, cluster, command):
    process = start_held(make(held=True), *command.split())
    assert len(cluster.api.jobs()) == 1
    os.killpg(process.pid, signal.SIGINT)
    process.wait()
    assert cluster.api.jobs() == []


def test_the_job_of_a_killed_controller_is_deleted_by_the_next(make, cluster):
    study = make(held=True)
    process = start_held(study)
    family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for member in family:
            with suppress(psutil.NoSuchProcess):
                member.send_signal(number)
    process.wait()
    (left,) = cluster.api.jobs()
    (study.folder / "hold").unlink()
    assert f"Deleted IPUJob {left['metadata']['name']}" in study.profsweep("run")
    assert study.statuses() == {RUN: "ok"}


def test_a_long_outage_fails_the_run_and_its_job_goes_once_the_api_is_back(make, cluster):
    study = make(held=True, kubernetes={"outage_minutes": 0.02})
    process = start_held(study)
    (job,) = cluster.api.jobs()
    cluster.api.crash()
    assert process.wait() == 1
    assert "It was tried for 0.02 min" in study.rows()[RUN]["error"]
    assert f"delete ipujob {job['metadata']['name']}" in said(study) and "Traceback" not in said(study)
    with pytest.raises(profsweep.ProfsweepError, match="does not answer"):
        profsweep.run(study.folder)

    cluster.api.resume()
    (study.folder / "hold").unlink()
    study.profsweep("run", "--set", "kubernetes.outage_minutes=5")
    assert study.statuses() == {RUN: "ok"}


@pytest.mark.parametrize(
    ("pod", "cause"),
    [
        ({"context": "onlooker"}, "may not get pods/exec in namespace research"),
        ({"namespace": "default"}, "may not create ipujobs in namespace default"),
        ({"context": "stranger"}, "Log in again"),
        ({"context": "nowhere"}, "cannot be used: it has no context nowhere"),
        ({"copy": ["work.py"]}, "runs train.py, which would not be in the pod"),
        ({"labels": {"team": "not a label"}}, "metadata.labels: Invalid value"),
    ],
)
def test_what_the_cluster_would_refuse_stops_the_study_before_any_job(make, cluster, pod, cause):
    study = make(kubernetes=pod)
    checks = profsweep.doctor(study.folder, quiet=True).set_index("check")
    assert checks.loc["kubernetes", "status"] == "failed" and cause in checks.loc["kubernetes", "detail"]
    with pytest.raises(profsweep.ProfsweepError, match=cause):
        profsweep.run(study.folder)
    assert cluster.seen == {}


def test_the_context_is_the_one_that_kubectl_would_use(make, cluster, tmp_path, monkeypatch):
    whole = yaml.safe_load(cluster.api.kubeconfig.read_text())
    for name, current in {"unset": "", "first": "onlooker"}.items():
        (tmp_path / name).write_text(yaml.safe_dump(whole | {"current-context": current}))

    monkeypatch.setenv("KUBECONFIG", f"{tmp_path / 'unset'}:{tmp_path / 'first'}:{cluster.api.kubeconfig}")
    assert (Cluster().context, Cluster().namespace) == ("onlooker", NAMESPACE)
    with pytest.raises(profsweep.ProfsweepError, match="Context onlooker may not"):
        Cluster().check()

    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "unset"))
    assert Cluster("researcher").job("absent") is None
    with pytest.raises(profsweep.ProfsweepError, match=r"no current context \(its contexts: researcher, onlooker"):
        Cluster()


def test_the_api_server_accepts_the_example_and_every_option(make, cluster, tmp_path):
    profsweep.init(tmp_path / "example", example="ipu-kubernetes")
    checks = profsweep.doctor(tmp_path / "example", quiet=True).set_index("check")
    assert (checks.loc["kubernetes", "status"], cluster.seen) == ("ok", {})
    options = {"pull_secret": "registry", "shm_gb": 0.5, "volumes": [{"host_path": "/data", "mount": "/data"}]}
    # The image is one that cannot be pulled, so that the example's pod is admitted and downloads nothing.
    settings = {"kubernetes": options | {"image": "none"}, "resources": {"mem_gb": 1.5}}
    (error,) = profsweep.run(tmp_path / "example", settings=settings).summary["error"]
    assert "ImagePullBackOff" in error
    (job,) = cluster.seen.values()
    assert job["spec"]["workers"]["template"]["spec"]["imagePullSecrets"] == [{"name": "registry"}]
