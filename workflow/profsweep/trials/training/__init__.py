"""Whether two runs are the same training: by their data, their losses and their weights."""
