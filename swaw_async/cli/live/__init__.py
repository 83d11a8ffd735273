"""The live view of a Run on a terminal."""
