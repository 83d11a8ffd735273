"""What a whole Run has of the cache: its options, its linked outputs, and the shared cache."""
