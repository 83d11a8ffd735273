"""The parts of a fingerprint: sources, named files, their contents, and what lies upstream."""
