"""Creating a DataHome, and expanding batches in its skill maps."""

import os

import anyio.to_thread

from swaw_async.api.datahome import DataHome, off_loop
from swaw_async.client.locate import HOME_NAME
from swaw_async.home.ignore_files import upgrade_ignore_file
from swaw_async.home.layout import ADMIN, Layout
from swaw_async.home.maps import batches, editing
from swaw_async.home.maps.batches import Batch as Batch
from swaw_async.home.sdist_rules import add_sdist_rules
from swaw_async.home.tasks.access import refuse_places_of_tasks
from swaw_async.protocol.errors import io_refusal, refuse


async def create_home(root: str) -> bool:
    """Makes a DataHome with the default map, and tells whether it is new."""
    # Its .gitignore would hide a whole project from git.
    is_in_use = os.path.isdir(root) and any(name[0] != "." for name in os.listdir(root))
    if is_in_use and not os.path.isdir(os.path.join(root, ADMIN)):
        message = f"this directory holds other files; name a new one, such as {HOME_NAME} in it"
        raise refuse("exists", message, file=root)
    return await off_loop(lambda: editing.initialise(Layout(root)))


async def mend_ignore_files(root: str, *, for_sdists: bool) -> list[str]:
    """Updates the DataHome's `.gitignore`, and `for_sdists` the project's. Gives notes to show."""
    changes = {"The DataHome's .gitignore is outdated": lambda: upgrade_ignore_file(root)}
    if for_sdists:
        changes["Runs may reach an sdist"] = lambda: add_sdist_rules(Layout(root))
    notes = []
    for consequence, change in changes.items():
        try:
            notes.append(await anyio.to_thread.run_sync(change))
        except OSError as error:  # The command itself has succeeded.
            notes.append(f"{consequence}: {io_refusal(error)}")
    return [note for note in notes if note]


async def expand_batch(home: DataHome, batch: Batch, *, force: bool) -> batches.Expansion:
    """Brings a batch's copies up to date. An interrupt waits, so that no change is half made."""
    await off_loop(lambda: refuse_places_of_tasks(home.layout, [batch.at]))
    return await anyio.to_thread.run_sync(lambda: batches.expand(home.layout, batch, force=force))
