"""A run whose capture is an IPUJob: what its job script sees in the pod, and the IPUJob itself."""

import sys
from collections.abc import Mapping
from typing import Any

import yaml

from profsweep.errors import ProfsweepError
from profsweep.study.commands import shell
from profsweep.study.jobs.launch import Layout
from profsweep.study.jobs.script import Templates
from profsweep.study.settings.scalars import as_text

_DEFAULTS = {"python": "python3", "shm_gb": 10, "start_minutes": 60, "outage_minutes": 5}
# job.sh stops its own program in time. This is for a set-up line that hangs.
_LATE_SECONDS = 30
_POD = shell.variable("PROFSWEEP_POD")


def adapt(settings: dict[str, Any], layout: Layout) -> dict[str, Any]:
    if "kubernetes" not in settings:
        return settings
    pod: dict[str, Any] = _DEFAULTS | settings["kubernetes"]
    pod.setdefault("copy", [] if "workdir" in pod else settings.get("watch", []))
    _check(settings, pod, layout)

    code = with_python(settings, pod["python"])
    # Other files in the pod make another measurement.
    return settings | code | {"kubernetes": pod, "watch": [*settings.get("watch", []), *pod["copy"]]}


def with_python(settings: Mapping[str, Any], python: str) -> dict[str, Any]:
    """`command` and `setup`, with another Python in place of `{{ python }}`, which is this machine's."""

    def in_pod(code: str) -> str:
        return code.replace(shell.quote(sys.executable), shell.quote(python))

    return {"command": in_pod(settings["command"]), "setup": [in_pod(line) for line in settings.get("setup") or []]}


def _check(settings: dict[str, Any], pod: dict[str, Any], layout: Layout) -> None:
    resources = settings["resources"]
    if "image" not in pod:
        raise ProfsweepError("`kubernetes.image` is missing. Name one with the Poplar SDK: graphcore/pytorch:3.3.0.")
    if (ipus := resources.get("ipus", 0)).bit_count() != 1:
        raise ProfsweepError(f"`resources.ipus` is {ipus}, but an IPUJob takes 1, 2, 4, 8 or a higher power of two.")
    if layout.nodes > 1 or resources["gpus"]:
        raise ProfsweepError("An IPUJob is one pod without GPUs. Set `resources.nodes` to 1 and `resources.gpus` to 0.")
    if "image" in settings.get("container", {}):
        raise ProfsweepError("A pod cannot start a `container`. Name the image in `kubernetes.image`.")
    if "workdir" in pod and pod["copy"]:
        raise ProfsweepError("`kubernetes.copy` makes a working folder of its own. Keep it or `kubernetes.workdir`.")
    for pattern in pod["copy"]:
        if pattern.startswith(("/", "~")) or ".." in pattern.split("/"):
            raise ProfsweepError(f"`{pattern}` is outside the study, so it cannot be copied to the pod. Use a volume.")
    if shell.RESERVED.search(as_text(pod)):
        raise ProfsweepError("`kubernetes` cannot use `environ` or `run_dir`, which only a running job knows.")


def pod_context(settings: dict[str, Any]) -> dict[str, Any]:
    """The template variables that differ in a pod."""
    if not (pod := settings.get("kubernetes")):
        return {}
    study = pod.get("workdir", f"{_POD}/study")
    return {"study_dir": study, "results_dir": _POD, "runtime_dir": "runtime/profsweep", "python": pod["python"]}


def container_of(job: dict[str, Any]) -> str:
    """The container that runs the job script."""
    return str(job["spec"]["workers"]["template"]["spec"]["containers"][0]["name"])


def manifest(templates: Templates, context: dict[str, Any]) -> str:
    """The IPUJob as YAML, or nothing for a run that is none. It gets its name when it is created."""
    if "kubernetes" not in context["config"]:
        return ""
    limit = 60 * context["allocation"].minutes + _LATE_SECONDS
    text = templates.render("ipujob.yaml.j2", context | {"limit_seconds": limit})
    try:
        job = yaml.safe_load(text)
        dict(job["metadata"]), container_of(job)
    except (yaml.YAMLError, LookupError, TypeError, ValueError) as error:
        raise ProfsweepError(
            f"The template ipujob.yaml.j2 does not give an IPUJob with a container: {error}"
        ) from error
    return text
