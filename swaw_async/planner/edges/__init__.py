"""The edges of a plan, structural and explicit."""
