"""The resident host: one server for each Harness user and DataHome."""
