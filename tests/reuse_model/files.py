"""Files as values, and how they are read from and written to the disk."""

import os
import shutil
import stat
from typing import NamedTuple


class File(NamedTuple):
    text: str
    executable: bool = False

    def __repr__(self):
        shown = self.text if len(self.text) <= 200 else f"{self.text[:100]}...{self.text[-30:]}"
        return f"{shown!r} (executable)" if self.executable else repr(shown)


def is_within(path, root):
    return path == root or path.startswith(f"{root}/")


def within(files, root):
    """The part of a tree that is the file or the directory `root`."""
    return {path: file for path, file in files.items() if is_within(path, root)}


def replaced(files, root, new):
    """A tree in which `new` stands in place of all that lay at `root`."""
    return {path: file for path, file in files.items() if not is_within(path, root)} | new


def changed(files, changes):
    """A tree with some files written, and without those that `changes` maps to None."""
    return {path: file for path, file in (files | changes).items() if file is not None}


def moved(files, old_root, new_root):
    return {new_root + path.removeprefix(old_root): file for path, file in files.items()}


def differences(expected, found):
    """A line for each path at which two trees differ."""
    return [
        f"  {path}: expected {expected.get(path)}, found {found.get(path)}"
        for path in sorted(expected.keys() | found.keys())
        if expected.get(path) != found.get(path)
    ]


def read_tree(location, name):
    """The files at a location, by paths that start with `name`. A DataHome is left out."""
    try:
        mode = os.lstat(location).st_mode
    except FileNotFoundError:
        return {}
    if stat.S_ISLNK(mode):
        return {name: File(f"a link to {os.readlink(location)}")}
    if stat.S_ISREG(mode):
        with open(location, encoding="latin-1", newline="") as stream:
            return {name: File(stream.read(), bool(mode & stat.S_IXUSR))}
    files = {}
    for entry in os.listdir(location):
        if entry != ".swaw":
            files |= read_tree(os.path.join(location, entry), os.path.join(name, entry))
    return files


def write_file(location, file, *, keep_mtime=False):
    """Writes in place, so that any hard link to the file changes with it."""
    old = location.stat() if keep_mtime and location.exists() else None
    location.parent.mkdir(parents=True, exist_ok=True)
    location.write_text(file.text, encoding="latin-1")
    location.chmod(0o755 if file.executable else 0o644)
    if old:
        os.utime(location, ns=(old.st_atime_ns, old.st_mtime_ns))


def remove(location):
    if location.is_dir():
        shutil.rmtree(location)
    else:
        location.unlink(missing_ok=True)
