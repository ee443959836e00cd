"""Reads and writes shell code: what a command runs, and how values go into it."""
