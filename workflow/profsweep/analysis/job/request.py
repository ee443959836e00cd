"""From a training's time and memory to what to ask of Slurm."""

import math

MEMORY_MARGIN = 0.2
# The time is so much above the estimate, and so much above the upper end of its interval.
_ABOVE_ESTIMATE, _ABOVE_INTERVAL = 0.15, 0.05
# torchrun and its like import the framework too, and are not among a rank's processes.
LAUNCHER_MB = 200


def minutes(estimate_s: float, upper_end_s: float) -> int:
    needed = max(estimate_s * (1 + _ABOVE_ESTIMATE), upper_end_s * (1 + _ABOVE_INTERVAL)) / 60
    unit = 1 if needed < 120 else 5 if needed < 600 else 15
    return math.ceil(needed / unit) * unit


def jobs(needed_minutes: int, limit_minutes: int, startup_s: float) -> int:
    """Each of them starts up again."""
    start = min(startup_s / 60, limit_minutes / 2)
    return max(math.ceil((needed_minutes - start) / (limit_minutes - start)), 1)


def gigabytes(peak_mb: float, cached_mb: float, has_launcher: bool) -> float:
    """Slurm counts the page cache against a job's memory, and drops it first."""
    needed = (peak_mb * (1 + MEMORY_MARGIN) + cached_mb + (LAUNCHER_MB if has_launcher else 0)) / 1024
    unit = 1 / 32 if needed < 4 else 1 / 4 if needed < 16 else 1
    return math.ceil(needed / unit) * unit
