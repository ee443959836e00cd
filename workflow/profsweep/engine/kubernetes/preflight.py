"""What would fail every capture of a study, found once and before any is started."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import yaml

from profsweep.engine.kubernetes.capture import open_cluster
from profsweep.errors import ProfsweepError
from profsweep.study.commands import requirements
from profsweep.study.spec import Plan, RunSpec
from profsweep.study.watch import Watcher


def refuse_slurm(plan: Plan) -> None:
    if plan.on_kubernetes:
        raise ProfsweepError(
            "This study's captures are IPUJobs on Kubernetes, not Slurm jobs. "
            "Start it with `profsweep run` or `snakemake --profile local`."
        )


def check(specs: Iterable[RunSpec]) -> list[str]:
    """Asks each cluster and namespace whether it would take a job, and names them. Creates nothing."""
    pods = {spec.name: (spec, spec.settings["kubernetes"]) for spec in specs if spec.manifest}
    for spec, pod in {(spec.settings["command"], *pod["copy"]): (spec, pod) for spec, pod in pods.values()}.values():
        _check_script(spec, pod)
    places = {(pod.get("context"), pod.get("namespace")): spec for spec, pod in reversed(pods.values())}
    asked = []
    for spec in places.values():
        cluster = open_cluster(spec)
        cluster.check()
        cluster.create(yaml.safe_load(spec.manifest), dry_run=True)
        asked.append(f"{cluster.server}, namespace {cluster.namespace}")
    return asked


def _check_script(spec: RunSpec, pod: dict[str, Any]) -> None:
    """The pod would find out only after its wait for IPUs. A set-up line may fetch the script, so it is trusted."""
    if "workdir" in pod or spec.settings.get("setup") or spec.settings.get("before"):
        return
    watcher = Watcher(Path(spec.folder), Path(os.devnull))
    for kind, word in requirements.needs(spec.settings["command"]):
        if kind in ("folder", "next_command", "unknown"):
            return
        # An absolute path is the image's, and a bare program is looked for on its PATH.
        is_own = not os.path.isabs(word) and (kind == "file" or (kind == "program" and "/" in word))
        script = Path(spec.folder, word)
        if is_own and script.is_file() and not any(script in watcher.files(pattern) for pattern in pod["copy"]):
            raise ProfsweepError(
                f"The command runs {word}, which would not be in the pod. Add it, and the files that it needs, to "
                "`kubernetes.copy`, or name a folder of a volume in `kubernetes.workdir`."
            )
