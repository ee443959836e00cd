"""From a run's files to its tables, and from those to the study's."""
