"""Writes the packages as a git repository for turbo, and makes the call that is timed."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

from benchmarks.packages import Package, write_packages
from benchmarks.peers import program_path
from benchmarks.timing import ENVIRONMENT, Entrant, Invalid, time_once

# Without `inputs`, turbo takes the hashes of a package's files from git's index.
_TASKS = {
    "build": {"dependsOn": ["^build"], "outputs": ["dist/**"]},
    "test": {"dependsOn": ["build"]},
}
# Automatic maintenance would go on in the background during the timed rounds.
_GIT_SETTINGS = ("user.name=bench", "user.email=bench@example.invalid", "maintenance.auto=false")


def turbo_entrants(directory: Path, packages: list[Package]) -> list[Entrant]:
    """turbo with a filled cache, which must hit for every task; nothing if it is not installed."""
    if not (turbo := shutil.which("turbo")):
        return []
    with open(turbo, "rb") as program:
        if program.read(2) == b"#!":
            raise Invalid(f"{turbo} is a launcher; put turbo's native binary first on PATH")
    shutil.rmtree(directory, ignore_errors=True)
    write_packages(directory, packages)
    _write_workspace(directory, packages)
    for words in ("init", "add --all", "commit --message Packages"):
        _git(directory, words)

    task_count = len(packages) * len(_TASKS)
    command = [turbo, "run", *_TASKS, "--cache=local:rw"]

    def expecting(hit_count: int) -> Entrant:
        summary = (
            rf"\b{task_count} successful, .*\s+Cached: +{hit_count} cached, {task_count} total"
        )
        return Entrant("turbo", command, directory, lambda text: bool(re.search(summary, text)))

    time_once(expecting(0))
    # Files as new as the index are read again on every call, until git writes the index anew.
    _git(directory, "status")
    return [expecting(task_count)]


def _write_workspace(directory: Path, packages: list[Package]) -> None:
    npm_version = _output_of([program_path("npm"), "--version"], directory).strip()
    root = {"name": "bench", "workspaces": ["packages/*"]}
    locked: dict[str, object] = {"": root}
    for package in packages:
        needs = dict.fromkeys(package.needs, "*")
        locked[package.directory] = {"version": "1.0.0", "dependencies": needs}
        locked[f"node_modules/{package.name}"] = {"resolved": package.directory, "link": True}
    files = {
        "package.json": json.dumps(root | {"packageManager": f"npm@{npm_version}"}),
        "package-lock.json": json.dumps({"lockfileVersion": 3, "packages": locked}),
        "turbo.json": json.dumps({"tasks": _TASKS}),
        ".gitignore": "dist\n.turbo\n",
        ".npmrc": "update-notifier=false\n",
    }
    for name, text in files.items():
        (directory / name).write_text(text)


def _git(directory: Path, words: str) -> None:
    settings = [word for setting in _GIT_SETTINGS for word in ("-c", setting)]
    _output_of([program_path("git"), *settings, *words.split()], directory)


def _output_of(command: list[str], directory: Path) -> str:
    # The user's own git settings could ask for hooks or a signature.
    environment = ENVIRONMENT | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    done = subprocess.run(command, cwd=directory, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise Invalid(f"`{' '.join(command)}` failed in {directory}:\n{done.stderr}")
    return done.stdout
