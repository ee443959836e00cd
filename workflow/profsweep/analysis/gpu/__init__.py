"""Single pieces of GPU work: what launched each, its kind, its length, its arithmetic and its occupancy."""
