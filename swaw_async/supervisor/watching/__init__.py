"""What `--watch` decides: which files a plan follows, what changed, and who changed it."""
