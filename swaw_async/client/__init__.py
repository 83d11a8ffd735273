"""The `swaw` entry point. Standard library only, and as little of it as possible."""
