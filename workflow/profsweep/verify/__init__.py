"""Judges the user's own edit: the working tree against a revision of git."""
