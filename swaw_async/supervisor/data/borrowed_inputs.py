"""The inputs that `--from-run` supplies. A module gets copies, so that it cannot harm that Run."""

import contextlib
import os

from swaw_async.home.cache.hasher import Hasher
from swaw_async.supervisor.data.reuse import NodeFiles
from swaw_async.system import trees
from swaw_async.system.files import remove_tree


class BorrowedInputs:
    def __init__(self, files: dict[str, NodeFiles], scratch_directory: str) -> None:
        """`files` are the Run's, which at first are all borrowed. `copy` changes them."""
        self._files, self._originals = files, dict(files)
        self._places = {
            producer: os.path.join(scratch_directory, f"input-{number}")
            for number, producer in enumerate(files)
        }
        self.are_originals = bool(files)
        self._has_copies = False

    def copy(self, hasher: Hasher) -> None:
        """Copies each producer's whole directory, as an output may lead to the files beside it."""
        self._has_copies = True
        for producer, original in self._originals.items():
            trees.copy(original.directory, self._places[producer], original.children, hasher.check)
            self._files[producer] = original._replace(directory=self._places[producer])
        self.are_originals = False

    def give_back(self) -> None:
        """Replaces the copies by links to the originals, for outputs that point to an input."""
        for producer, original in self._originals.items() if self._has_copies else ():
            place = self._places[producer]
            with contextlib.suppress(OSError):
                remove_tree(place)
                os.symlink(os.path.relpath(original.directory, os.path.dirname(place)), place)
