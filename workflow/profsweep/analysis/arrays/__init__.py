"""Sums, intervals and nesting over arrays of events. They know nothing of training."""
