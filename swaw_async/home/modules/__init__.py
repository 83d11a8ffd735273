"""Module Releases: sources, publishing, verification and the built-in modules."""
