"""`python THIS_FOLDER OUT [CASE...]` captures the self-test with PyTorch alone. `selftest --judge OUT` judges it."""

from __future__ import annotations

import subprocess
import sys
from pathlib import Path
from typing import Any

PACKAGE = Path(__file__).resolve().parents[2]


def main(out: Path, patterns: list[str]) -> None:
    sys.path[0] = str(PACKAGE.parent)
    from profsweep.doctor.selftest import cases
    from profsweep.probe.job import FILE, Job, Steps
    from profsweep.probe.protocol import write_json

    machine: dict[str, Any] = {}
    own = [sys.executable, "-I", str(PACKAGE / "capture")]
    for case, profiler in cases.captures(cases.named(patterns)):
        if machine and case.lacks(profiler, machine):
            continue
        (folder := out / f"{case.name}_{profiler}").mkdir(parents=True)
        job = Job(profiler, steps=Steps(case.skip, case.record), ranks=case.ranks, minutes=case.minutes(machine))
        job.apply, job.launcher = dict.fromkeys(case.apply, True), "srun" if case.ranks > 1 else "none"
        write_json(folder / FILE, job.to_json())
        options = ["--option=--sample=none"] if profiler == "nsys" else []
        spread = [*own, "spread", f"--tasks={case.ranks}", "--"] if case.ranks > 1 else []
        task = [*own, "task", str(folder), "--", sys.executable, str(cases.PROGRAM), case.name]
        words = [*own, "supervise", str(folder), *options, "--", *spread, *task]
        print(f"Capturing {folder}", flush=True)
        with (folder / "job.log").open("w") as log:
            subprocess.run(words, stdout=log, stderr=log)
        machine = machine or next(iter(cases.said((folder / "job.log").read_text(errors="replace"), "machine")), {})
        if not machine:
            sys.exit(f"The first program did not start. See {folder / 'job.log'}.")


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1].startswith("-") or Path(sys.argv[1]).exists():
        sys.exit(f"{__doc__} OUT must not exist yet.")
    main(Path(sys.argv[1]), sys.argv[2:])
