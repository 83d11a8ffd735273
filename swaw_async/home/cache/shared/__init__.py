"""A cache that several projects or machines share, reached through a process of its own."""
