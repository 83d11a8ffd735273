"""Starts a bundle from its checked files in `runtime`, in its own environment if it has one."""
