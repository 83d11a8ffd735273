"""Gives each node its parameters, and the variables of its `env-file`."""
