"""What a program's files say of it: its dependencies, its imports, and how it is started."""
