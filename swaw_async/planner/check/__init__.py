"""`swaw check`."""
