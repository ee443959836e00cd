"""Reads config.yaml and the site's recipe into checked settings and the points of a sweep."""
