"""What releases are made from: scripts, directories, their copies in `author/` and originals."""
