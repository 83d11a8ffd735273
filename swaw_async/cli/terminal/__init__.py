"""Gives modules the stdin and the terminal of the caller."""
