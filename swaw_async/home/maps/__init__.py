"""Skill maps: reading, editing, help and batches."""
