"""A seeded model test of the cache and resume, which drives the real command as a user would.

Random projects go through random histories. After each Run, every node's result must be that of
running it where it stands, or that of running it in a clean project.

| Module | Holds |
|---|---|
| `projects`, `definitions` | random nodes, and their `skill.toml`, `flow.toml` and shell script |
| `steps`, `histories` | what can happen to a project, and a random order of it |
| `oracle` | what a Run may leave behind, in pure Python |
| `workspace`, `calling`, `files` | a project on disk, and calls of the command in it |
| `runner` | takes the steps, and checks each |
| `faults` | the command with a known fault patched in |
"""
