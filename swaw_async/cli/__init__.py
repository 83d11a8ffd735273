"""Commands and their output, written to whatever console they are given."""
