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

    machine: dict[str, Any] = {}
    own = [sys.executable, "-I", str(PACKAGE / "capture")]
    for case, profiler in cases.captures(cases.named(patterns)):
        if machine and case.lacks(profiler, machine):
            continue
        (folder := out / f"{case.name}_{profiler}").mkdir(parents=True)
        common = [f"--out={folder}", f"--profiler={profiler}"]
        words = [*own, "supervise", *common, f"--minutes={case.minutes(machine)}", f"--ranks={case.ranks}", "--"]
        words += [*own, "spread", f"--tasks={case.ranks}", "--"] * (case.ranks > 1)
        words += [*own, "task", *common, f"--skip={case.skip}", f"--record={case.record}"]
        words += ["--launcher=srun"] * (case.ranks > 1) + ["--option=--sample=none"] * (profiler == "nsys")
        words += [f"--apply={name}=true" for name in case.apply]
        words += ["--", sys.executable, str(cases.PROGRAM), case.name]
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
