"""Carrying an attempt's files to another machine and back."""
