"""Locks that admit one node at a time, across all Runs of a DataHome."""
