"""Gives a job the real files to read, and keeps all that it changes in a layer in its run's folder.

preload/ is the library that does so in each process, and fence.py refuses what gets past it. entry.py starts a command
under both, and layer.py says afterwards what the job would have changed.
"""
