"""What the accesses of a Run say about its declarations."""
