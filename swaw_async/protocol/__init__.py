"""Names, documents and errors. Nothing here does I/O."""
