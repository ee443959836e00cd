"""Writes a setting's remedies into copies of the user's files, as the probe's edits say."""
