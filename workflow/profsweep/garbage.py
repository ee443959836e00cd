"""Keeps Python's garbage collector from slowing our own short-lived programs."""

import atexit
import gc


def collect_seldom() -> None:
    """Otherwise it walks the objects of pandas or Snakemake again and again, as they are imported and at the exit."""
    gc.set_threshold(10_000)  # with many more, the garbage of a thousand ranks' analyses takes hundreds of MB
    atexit.register(gc.freeze)
