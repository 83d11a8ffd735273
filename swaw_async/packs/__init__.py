"""Handing a subtree to another DataHome as one file."""
