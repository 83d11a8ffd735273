"""The search index over node ids and help."""
