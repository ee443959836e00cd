import subprocess
import sys
from hashlib import sha256

import pytest
import yaml

from profsweep.errors import ProfsweepError

POD = "site: eidf-graphcore\ncommand: '{{ python }} train.py'\nprofilers: [popvision]\n"


def pod_of(plan):
    return yaml.safe_load(plan.runs[0].manifest)["spec"]["workers"]["template"]["spec"]


def test_the_script_of_a_pod_names_nothing_of_this_machine(planned, tmp_path):
    script = planned(POD, "kubernetes.python=/opt/venv/bin/python").runs[0].script
    assert script.endswith("  /opt/venv/bin/python train.py\n")
    assert not any(word in script for word in (str(tmp_path), sys.executable, "#SBATCH"))


def test_volumes_are_mounted_with_their_text_unchanged(planned):
    odd = '/data: "x" #{y}'
    volumes = [{"claim": "code", "mount": "/work"}, {"host_path": odd, "mount": odd, "read_only": True}]
    pod = pod_of(planned(POD + yaml.safe_dump({"kubernetes": {"volumes": volumes}})))
    assert pod["volumes"][1:] == [
        {"name": "volume-1", "persistentVolumeClaim": {"claimName": "code"}},
        {"name": "volume-2", "hostPath": {"path": odd, "type": "Directory"}},
    ]
    mounts = pod["containers"][0]["volumeMounts"][1:]
    assert [(mount["mountPath"], mount["readOnly"]) for mount in mounts] == [("/work", False), (odd, True)]


def test_a_study_adds_to_the_pod_through_the_templates_blocks(planned, write):
    block = "{% block pod %}\n        nodeSelector: {pool: bow}\n{% endblock %}"
    write("templates/ipujob.yaml.j2", f'{{% extends "builtin/ipujob.yaml.j2" %}}{block}'.encode())
    assert pod_of(planned(POD))["nodeSelector"] == {"pool": "bow"}
    write("templates/ipujob.yaml.j2", "kind: Pod")
    with pytest.raises(ProfsweepError, match="does not give an IPUJob"):
        planned(POD)


def test_a_capture_is_stale_when_what_runs_in_the_pod_changes_and_not_with_patience(planned, write):
    def key(*assignments):
        return repr(planned(POD, *assignments).runs[0].record.fingerprint)

    write("train.py", "one")
    copied = key("kubernetes.copy=[train.py]")
    write("train.py", "two")
    changes = ["image=other", "workdir=/a", "workdir=/b", "copy=[train.py]"]
    assert len({key(), copied, *(key(f"kubernetes.{change}") for change in changes)}) == 6
    assert key() == key("kubernetes.start_minutes=1") == key("kubernetes.outage_minutes=60")


@pytest.mark.parametrize(
    ("assignments", "cause"),
    [
        (["kubernetes.image=null"], "`kubernetes.image` is missing"),
        (["resources.ipus=3"], "power of two"),
        (["site=generic", "kubernetes.image=x"], "`resources.ipus` is 0"),
        (["site=generic", "kubernetes.image=x", "resources={ipus: 1, nodes: 2}"], "one pod without GPUs"),
        (["container.image=x.sif"], "cannot start a `container`"),
        (["kubernetes={workdir: /work, copy: [a.py]}"], "Keep it or `kubernetes.workdir`"),
        (["kubernetes.copy=[../secret]"], "outside the study"),
        (["kubernetes.volumes=[{mount: /data}]"], "claim: NAME"),
        (["kubernetes.image={{ environ.IMAGE }}"], "only a running job knows"),
    ],
)
def test_what_no_ipujob_can_do_is_refused(planned, assignments, cause):
    with pytest.raises(ProfsweepError, match=cause):
        planned(POD, *assignments)


def test_a_pod_that_nobody_fetches_from_packs_its_files_and_then_gives_its_ipus_back(planned, write, tmp_path):
    (container,) = pod_of(planned(POD))["containers"]
    write("profsweep/job.sh", "echo working; exit 3")
    write("profsweep/start", "1")
    env = {"TMPDIR": str(tmp_path), "PATH": "/usr/bin:/bin"}
    done = subprocess.run(container["command"] + container["args"], env=env, capture_output=True, text=True)
    assert done.returncode == 1 and {"working", "profsweep has gone, so the IPUs are given back."} == set(
        done.stdout.splitlines()
    )
    packed = (tmp_path / "profsweep/out.tar.gz").read_bytes()
    assert (tmp_path / "profsweep/ready").read_text().split()[:3] == ["3", str(len(packed)), sha256(packed).hexdigest()]
