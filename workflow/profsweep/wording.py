"""Figures and lists as they are written in a sentence."""

from collections.abc import Iterable


def number(value: float) -> str:
    """Three significant digits or more, without an exponent for any everyday size."""
    size = abs(value)
    if size >= 100 or size == 0:
        return f"{value:,.0f}"
    return f"{value:.1f}" if size >= 10 else f"{value:.2f}" if size >= 1 else f"{value:.3g}"


def percent(value: float) -> str:
    """Without its sign of percent. One decimal, unless that would show a small share as none."""
    if 0 < abs(value) < 0.05:
        return f"{value:.2g}" if abs(value) >= 0.001 else "<0.001"
    return f"{value:.1f}"


def milliseconds(value: float) -> str:
    if value >= 180_000:
        return duration(value / 1000)
    return f"{number(value / 1000)} s" if abs(value) >= 10_000 else f"{number(value)} ms"


def duration(seconds: float) -> str:
    """To about three digits: 45.2 s, 12 min 05 s, 9 h 40 min, 3 d 14 h."""
    if seconds < 179.5:
        return f"{number(seconds)} s"
    for large, small, in_large, unit_s, until in (("min", "s", 60, 1, 60), ("h", "min", 60, 60, 100)):
        whole, rest = divmod(round(seconds / unit_s), in_large)
        if whole < until:
            return f"{whole} {large} {rest:02} {small}"
    days, hours = divmod(round(seconds / 3600), 24)
    return f"{days:,} d {hours} h"


def megabytes(value: float) -> str:
    return f"{number(value / 1024)} GB" if value >= 1024 else f"{number(value)} MB"


def count(amount: int, noun: str) -> str:
    return f"{amount:,} {noun}{'' if amount == 1 else 's'}"


def listed(items: Iterable[object], separator: str = ", ", most: int = 4) -> str:
    texts = [str(item) for item in items]
    return separator.join(texts[:most]) + (f" and {len(texts) - most} more" if len(texts) > most else "")


def shortened(name: str, most: int = 60) -> str:
    return name if len(name) <= most else f"{name[: most - 1]}…"
