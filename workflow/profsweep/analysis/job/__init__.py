"""What a capture knows beyond its trace: the probe's records, the samples, and the time of a whole epoch."""
