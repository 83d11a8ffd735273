"""Keeps in the Run what a failed attempt wrote to its collected outputs, such as a test report."""

import posixpath
from collections.abc import Mapping

from swaw_async.protocol.names import is_within
from swaw_async.protocol.settings import Output
from swaw_async.system import trees
from swaw_async.system.files import is_inside, under

# More than this is a half-made product, which is not worth the time and the disk.
MOST_BYTES = 32 * 2**20
MOST_FILES = 2000


def keep_written_files(
    project: str, directory: str, output: Output, written: Mapping[str, int], check: trees.Check
) -> None:
    """`written` has the size of each file that the attempt wrote, by its path in the project."""
    root, place = posixpath.normpath(output.collect or ""), under(directory, output.path)
    own = {path: size for path, size in written.items() if is_within(path, root)}
    if len(own) <= MOST_FILES and sum(own.values()) <= MOST_BYTES and is_inside(directory, place):
        for path in own:
            copy = under(directory, output.path + path.removeprefix(root))
            trees.copy(under(project, path), copy, check=check)
