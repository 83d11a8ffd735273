"""Spaces that are local copies of a remote."""
