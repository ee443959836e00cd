"""The recorder that each node of a watched job has. probe/watching/protocol.py says how the parts work together."""
