"""Tells the user, a line at a time, what the jobs of an invocation report."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from profsweep.engine import edits
from profsweep.engine.controller import Say
from profsweep.engine.work import Work
from profsweep.results.redaction.learning import redactor_for
from profsweep.study.spec import Plan


def say(line: str) -> None:
    # A program's error text may hold terminal escapes.
    print("".join(char if char.isprintable() else " " for char in line), file=sys.stderr, flush=True)


@contextmanager
def following(plan: Plan, work: Work, say: Say) -> Iterator[None]:
    capture, total = len(work.orders.capture), len(work.orders.analyse)
    here = f"in Slurm job {job}" if (job := os.environ.get("SLURM_JOB_ID")) else "here"
    where = "on Kubernetes" if plan.on_kubernetes else "on Slurm" if work.orders.on_slurm else f"{here}, one at a time"
    parts = {
        f"to capture {where}": capture,
        "only to analyse": total - capture,
        "left as they are": len(set(plan.study.runs) - set(work.orders.analyse)),
    }
    if changes := edits.announcement(plan, work.orders.capture):
        say(changes)
    say(f"Runs of {plan.study.name}: " + ", ".join(f"{count} {what}" for what, count in parts.items() if count) + ".")
    seen: set[str] = set()
    ended: set[str] = set()

    def tell() -> None:
        names = {name for name in os.listdir(work.folder / "events") if not name.startswith(".")} - seen
        seen.update(names)
        for name in sorted(names, key=lambda name: (work.folder / "events" / name).stat().st_mtime_ns):
            run, _, event = name.rpartition(".")
            detail = (work.folder / "events" / name).read_text(encoding="utf-8")
            if event == "failed":
                detail = redactor_for(work.results.run(run)).text(detail)
            if event in ("analysed", "failed"):
                ended.add(run)
            text = {"queued": f"queued as job {detail}", "failed": f"failed: {detail}", "analysed": "done"}
            say(f"{time.strftime('%H:%M:%S')} [{len(ended)}/{total}] {run} {text.get(event, event)}")

    stop = threading.Event()

    def watch() -> None:
        finished = False
        while not finished:
            finished = stop.wait(0.5)
            with suppress(OSError):
                tell()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        stop.set()
        watcher.join()
