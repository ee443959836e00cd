"""Compares two editions of a program as runs of one study: which is faster, and whether they train alike.

`tune` and `verify` both rest on this.
"""
