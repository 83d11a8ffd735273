"""Real git repositories, apart from the settings of whoever runs the tests."""

import os
import subprocess

# The DataHome's .gitignore as the first release wrote it.
RELEASED_IGNORE_FILE = b"""# Only skill maps and module sources belong in git.
/*
!/.gitignore
!/*/
/*/*
!/*/map/
!/*/author/
"""
_NO_SETTINGS = {
    "GIT_CONFIG_GLOBAL": os.devnull,
    "GIT_CONFIG_NOSYSTEM": "1",
    "XDG_CONFIG_HOME": os.devnull,
}


def git(project, *words, cwd=None):
    done = subprocess.run(
        ["git", *words], cwd=cwd or project.root, env=project.env, check=True, capture_output=True
    )
    return done.stdout.decode()


def make_repository(project, directory=None):
    project.env = {k: v for k, v in project.env.items() if not k.startswith("GIT_")} | _NO_SETTINGS
    git(project, "init", "--quiet", cwd=directory)


def untracked(project):
    """The files that `git add` would take."""
    return set(git(project, "ls-files", "--others", "--exclude-standard").splitlines())
