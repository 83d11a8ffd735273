"""Logs for the page: in pages, drawn as a terminal would, searched and saved."""
