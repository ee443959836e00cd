"""Keeps Python's garbage collector from slowing our own short-lived programs."""

import atexit
import gc


def collect_seldom() -> None:
    """Otherwise it walks the objects of pandas or Snakemake again and again, as they are imported and at the exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
