"""Processes on POSIX. The guardian imports this package, so it must stay light."""
