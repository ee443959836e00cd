"""One capture as an IPUJob: create it, follow it, bring its files back, and delete it whatever happens."""

import signal
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NoReturn, TypeVar

import yaml

from profsweep.engine import attempts
from profsweep.engine.kubernetes import ledger, transfer
from profsweep.engine.kubernetes.cluster import Cluster, Object, RefusedError, UnreachableError
from profsweep.engine.work import Work
from profsweep.errors import ProfsweepError
from profsweep.results.files import write_text
from profsweep.results.record import GOOD, RunRecord, Status
from profsweep.study.jobs.kubernetes import container_of
from profsweep.study.spec import RunSpec

T = TypeVar("T")

_LABEL = "profsweep/job"
_ENDING_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
# Waiting does not cure these. A first ErrImagePull may be a registry's hiccup, so it takes the back-off.
_HOPELESS = ("ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "CreateContainerConfigError")
_TIMED_OUT = 124
# Past the time limit, for the pod to pack a large profile.
_PACKING_SECONDS = 900
_LONGEST_PAUSE = 5.0
# The pod must outlast any outage that is waited for.
_GRACE_MINUTES = 5


class _Interrupted(BaseException):
    pass


class _Ended(ProfsweepError):
    def __init__(self, message: str, status: Status = "failed") -> None:
        super().__init__(message)
        self.status = status


def open_cluster(spec: RunSpec) -> Cluster:
    pod = spec.settings["kubernetes"]
    return Cluster(pod.get("context"), pod.get("namespace"))


def capture_in_pod(work: Work, spec: RunSpec, attempt: Path) -> RunRecord:
    def interrupt(*_: object) -> NoReturn:
        _on_ending_signals(signal.SIG_IGN)  # a second Ctrl-C must not cut the deletion short
        raise _Interrupted

    try:
        _on_ending_signals(interrupt)
        exit_code = _IpuJob(work, spec, attempt).run()
    except _Interrupted:
        return attempts.judged(attempt, None, "CANCELLED")
    except ProfsweepError as error:
        with (attempt / "job.log").open("a", encoding="utf-8", errors="replace") as log:
            print(f"profsweep: {error}", file=log)
        status = error.status if isinstance(error, _Ended) else "failed"
        return replace(attempts.judged(attempt, 1), status=status, error=str(error), host="")
    finally:
        _on_ending_signals(signal.SIG_IGN)
    record = attempts.judged(attempt, exit_code, "TIMEOUT" if exit_code == _TIMED_OUT else "")
    # Without the supervisor's word, the host on record is this one.
    return record if record.status in GOOD or (attempt / "capture.json").exists() else replace(record, host="")


def _on_ending_signals(handler: Callable[..., None] | signal.Handlers) -> None:
    for number in _ENDING_SIGNALS:
        signal.signal(number, handler)


class _IpuJob:
    def __init__(self, work: Work, spec: RunSpec, attempt: Path) -> None:
        self._work, self._spec, self._attempt = work, spec, attempt
        self._settings = spec.settings["kubernetes"]
        self._cluster = open_cluster(spec)
        # Named here, so that creating it twice makes one job. Over 36 characters, a job may get no IPUs.
        self._name = f"profsweep-{uuid.uuid4().hex[:12]}"
        self._job = yaml.safe_load(spec.manifest)
        self._container = container_of(self._job)
        self._job["metadata"].pop("generateName", None)
        self._job["metadata"]["name"] = self._name
        pod = self._job["spec"]["workers"]["template"].setdefault("metadata", {})
        pod["labels"] = {**self._settings.get("labels", {}), **pod.get("labels", {}), _LABEL: self._name}
        self._pod: Object = {}

    def run(self) -> int:
        """The exit status of job.sh, once its files are in the attempt's folder."""
        results, patience = self._work.results, 0.0
        archive = transfer.pack(results, self._spec)
        write_text(self._attempt / transfer.MANIFEST, yaml.safe_dump(self._job, sort_keys=False))
        ledger.note(results, self._cluster, self._name)
        try:
            self._patiently(lambda: self._cluster.create(self._job))
            self._work.report(self._spec.name, "queued", self._name)
            self._await_start()
            transfer.start(self._execute, archive, 60 * (self._settings["outage_minutes"] + _GRACE_MINUTES))
            self._work.report(self._spec.name, "started")
            packed = self._await_end()
            transfer.fetch(self._execute, packed, self._attempt)
            patience = self._settings["outage_minutes"]
            return packed.exit_code
        finally:
            # If this fails the job stays in the ledger, and the controller tries again and tells the user.
            with suppress(ProfsweepError):
                self._patiently(lambda: ledger.delete(results, self._cluster, self._name), patience)

    def _await_start(self) -> None:
        minutes = self._settings["start_minutes"]
        pause = _Pause(60 * minutes)
        while True:
            job = self._patiently(lambda: self._cluster.job(self._name))
            if job is None:
                raise _Ended(f"IPUJob {self._name} was deleted before it started. Run the study again.")
            pod = self._patiently(self._find_pod) or {}
            state = self._state(pod)
            if "running" in state:
                self._pod = pod["metadata"]
                return
            why = _reasons(job, pod, state)
            if _has_ended(pod, state) or state.get("waiting", {}).get("reason") in _HOPELESS or _has_failed(job):
                self._keep_log(pod)
                raise _Ended(f"The IPUJob could not start: {why} Check `kubernetes` and `resources`.")
            if not pause():
                raise _Ended(
                    f"The IPUJob did not start within {minutes:g} min: {why} "
                    "Ask for less in `resources`, or raise `kubernetes.start_minutes`."
                )

    def _await_end(self) -> transfer.Packed:
        pause = _Pause(60 * self._spec.allocation.minutes + _PACKING_SECONDS)
        while not (packed := transfer.follow(self._execute, self._attempt / "job.log")):
            if not pause():
                raise _Ended("The pod was still busy long after its time limit. Raise `resources.minutes`.", "timeout")
        return packed

    def _find_pod(self) -> Object | None:
        """The operator's name for it is documented. Our label is for a version that names it otherwise."""
        named = self._cluster.pod(f"{self._name}-worker-0")
        return named or next(iter(self._cluster.pods(f"{_LABEL}={self._name}")), None)

    def _state(self, pod: Object) -> Object:
        statuses = pod.get("status", {}).get("containerStatuses", [])
        return next((entry.get("state", {}) for entry in statuses if entry["name"] == self._container), {})

    def _execute(self, code: str, stdin: bytes) -> bytes:
        def once() -> bytes:
            self._check_pod()
            return self._cluster.execute(self._pod["name"], self._container, code, stdin)

        return self._patiently(once)

    def _check_pod(self) -> None:
        pod = self._cluster.pod(self._pod["name"])
        if not pod or pod["metadata"]["uid"] != self._pod["uid"]:
            raise _Ended("The pod was deleted or evicted before its files were fetched. Run the study again.")
        state = self._state(pod)
        restarted = any(entry.get("restartCount") for entry in pod["status"].get("containerStatuses", []))
        if _has_ended(pod, state) or restarted:
            self._keep_log(pod)
            if state.get("terminated", {}).get("reason") == "OOMKilled":
                raise _Ended("The pod ran out of host memory. Raise `resources.mem_gb`.", "out_of_memory")
            raise _Ended(f"The pod ended before its files were fetched: {_reasons({}, pod, state)} See job.log.")

    def _keep_log(self, pod: Object) -> None:
        log = self._attempt / "job.log"
        whole = self._cluster.log(pod["metadata"]["name"], self._container) if pod else b""
        if len(whole) > (log.stat().st_size if log.exists() else 0):
            log.write_bytes(whole)

    def _patiently(self, call: Callable[[], T], minutes: float | None = None) -> T:
        """A pod runs on through an outage of the API server, so the call is tried again."""
        minutes = self._settings["outage_minutes"] if minutes is None else minutes
        pause = None
        while True:
            try:
                return call()
            except (UnreachableError, RefusedError) as error:
                # A server that is coming back refuses everyone until it has read its roles.
                if isinstance(error, RefusedError) and not (pause and error.status in (401, 403)):
                    raise
                pause = pause or _Pause(60 * minutes)
                if not pause():
                    raise ProfsweepError(
                        f"{error} It was tried for {minutes:g} min (`kubernetes.outage_minutes`). Run the study again."
                    ) from error


class _Pause:
    """Sleeps a little longer each time. False once its time is up."""

    def __init__(self, seconds: float) -> None:
        self._end, self._seconds = time.monotonic() + seconds, 0.25

    def __call__(self) -> bool:
        if (left := self._end - time.monotonic()) <= 0:
            return False
        time.sleep(min(self._seconds, left))
        self._seconds = min(self._seconds * 1.25, _LONGEST_PAUSE)
        return True


def _has_ended(pod: Object, state: Object) -> bool:
    return "terminated" in state or pod.get("status", {}).get("phase") in ("Failed", "Succeeded")


def _has_failed(job: Object) -> bool:
    """The operator's words for failure are not documented, so any that has `fail` in it counts."""
    status = job.get("status", {})
    return "fail" in status.get("launcherStatus", "").lower() or bool(status.get("workersStatus", {}).get("failed"))


def _reasons(job: Object, pod: Object, state: Object) -> str:
    """All that the container, the pod and the operator say."""
    status = pod.get("status", {})
    unmet = [condition for condition in status.get("conditions", []) if condition.get("status") == "False"]
    said = [
        ": ".join(filter(None, [part.get("reason"), part.get("message")]))
        for part in (*state.values(), status, *unmet[:1])
    ]
    if "exitCode" in state.get("terminated", {}):
        said.append(f"exit status {state['terminated']['exitCode']}")
    said.append(job.get("status", {}).get("lastMessage", ""))
    text = "; ".join(part.rstrip(".") for part in dict.fromkeys(said) if part)
    return f"{text[:600]}." if text else "neither the operator nor the pod says why."
