"""Processes on Windows."""
