"""Reads and writes shell code: what a command runs, its options, and how values go into it."""
