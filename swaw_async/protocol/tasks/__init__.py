"""`swaw.toml`: what it may say, and the nodes that its tasks become."""
