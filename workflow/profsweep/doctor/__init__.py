"""Checks a study before it is queued."""
