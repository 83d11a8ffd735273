"""`collect` outputs where they lie in the project: who wrote them, and restoring them."""
