"""gc-monitor: which IPUs there are, who holds them, and how warm they run.

Its tables are read, because real output shows their columns, while the keys of its JSON are not documented.
"""

from __future__ import annotations

import csv
import re
import subprocess
import threading
import time
from pathlib import Path
from typing import NamedTuple

from profsweep.capture.environment import host_name
from profsweep.probe.protocol import Notice, notice

PROGRAM = "gc-monitor"
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


class Attachment(NamedTuple):
    """An IPU that a process holds. A board's figures stand only beside the first of its IPUs."""

    ipu: int
    pid: int | None
    clock_mhz: float | None
    temperature_c: float | None
    board_temperature_c: float | None
    board_power_w: float | None


class Snapshot(NamedTuple):
    ipus: list[dict[str, str]]
    """A row of the device table for each IPU, by column name."""
    attached: list[Attachment]


def parse(text: str) -> Snapshot:
    snapshot, header = Snapshot([], []), [""]
    for line in map(str.strip, text.splitlines()):
        cells = [cell.strip() for cell in line.strip("|").split("|")] if line.startswith("|") else []
        if "ID" in cells and not any(map(str.isdigit, cells)):
            # The second Temp is the board's.
            header = [f"Board {name}" if name in cells[:place] else name for place, name in enumerate(cells)]
            continue
        if "Command" in header and len(cells) > len(header):  # a command may itself hold a bar
            start = header.index("Command")
            cells[start : start + len(cells) - len(header) + 1] = [""]
        row = dict(zip(header, cells))
        if len(cells) != len(header) or not row.get("ID", "").isdigit():
            continue
        if "PID" in row:
            figures = (_number(row.get(name, "")) for name in ("Clock", "Temp", "Board Temp", "Power"))
            snapshot.attached.append(
                Attachment(int(row["ID"]), int(row["PID"]) if row["PID"].isdigit() else None, *figures)
            )
        else:
            snapshot.ipus.append(row)
    return snapshot


def _number(cell: str) -> float | None:
    """`34.5 C` and `1850MHz` are figures. `N/A` and a blank are not."""
    found = _NUMBER.match(cell)
    return float(found[0]) if found else None


def ask(*options: str) -> str:
    """All that gc-monitor prints, complaints included."""
    return subprocess.run(
        [PROGRAM, *options],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=60,
    ).stdout


class Monitor:
    """Writes a row for each attached IPU at every sample."""

    def __init__(self, file: Path, seconds: float) -> None:
        self.file, self._seconds = file, seconds
        self.listed = 0
        """The IPUs that this host can reach."""
        self._warnings: list[Notice] = []
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._sample, daemon=True)
        self._thread.start()

    def finish(self) -> list[Notice]:
        """Returns any warnings."""
        self._done.set()
        self._thread.join(5)
        return self._warnings

    def _sample(self) -> None:
        host = host_name()
        try:
            with self.file.open("w", newline="", buffering=1) as file:
                writer = csv.writer(file)
                writer.writerow(("time_unix", "host", *Attachment._fields))
                while not self._done.is_set():
                    now, snapshot = f"{time.time():.3f}", parse(ask())
                    writer.writerows((now, host, *row) for row in snapshot.attached)
                    self.listed = max(self.listed, len(snapshot.ipus))
                    self._done.wait(self._seconds)
        except (OSError, subprocess.SubprocessError) as error:  # the capture is worth more than its samples
            self._warnings.append(notice("gc_monitor_stopped", host=host, cause=str(error)))
