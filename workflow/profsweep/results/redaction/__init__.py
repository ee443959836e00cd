"""Keeps credentials out of what is made to be shared: the tables, the report, a comparison and the bundle."""
