"""Turns a batch script into the settings of a study."""
