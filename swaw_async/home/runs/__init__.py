"""Runs on record: their journals, documents and locks."""
