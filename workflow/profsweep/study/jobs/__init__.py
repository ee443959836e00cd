"""From a run's settings to its job: the request to Slurm, the ranks' layout and the script."""
