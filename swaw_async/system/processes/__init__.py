"""POSIX processes and their sessions. The guardian uses this, so it imports nothing heavy."""
