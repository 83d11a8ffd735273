"""Data between nodes and between Runs: artifacts, the cache, and reuse on resume."""
