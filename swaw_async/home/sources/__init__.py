"""The files that a node reads in the project: its patterns, their walk, and their changes."""
