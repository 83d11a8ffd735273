"""The rules of typed edges, for skills and atoms alike."""
