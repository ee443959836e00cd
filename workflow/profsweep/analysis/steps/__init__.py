"""Finds a trace's steps, and the validation and checkpoints between them."""
