"""What is added to a run once its tables are made: counters, peak memory, the inspected steps and the roofline."""
