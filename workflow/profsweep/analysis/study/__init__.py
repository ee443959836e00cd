"""A study as a whole: its tables, its ranking, how sure a difference in step time is, and its answer."""
