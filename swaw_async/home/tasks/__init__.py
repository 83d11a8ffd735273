"""Keeps the map `core` in line with the project's `swaw.toml`."""
