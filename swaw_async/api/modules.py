"""Publishing and verifying Module Releases."""

from swaw_async.api.datahome import DataHome, off_loop
from swaw_async.home.modules.authoring import Publication, sync_all
from swaw_async.home.modules.publishing import open_source, publish
from swaw_async.home.modules.releases import Release, every_release, verify_release
from swaw_async.protocol.errors import Problem, Refusal


async def publish_module(
    home: DataHome, path: str, module: str, version: str, executable: str
) -> Publication:
    def work() -> Publication:
        with open_source(path) as content:
            return Publication(*publish(home.layout, content, module, version, executable))

    return await off_loop(work)


async def sync_modules(home: DataHome) -> tuple[list[Publication], list[Problem]]:
    """Publishes each changed source in `author/` as its next patch version."""
    return await off_loop(lambda: sync_all(home.layout))


async def verify_modules(home: DataHome) -> tuple[list[Release], list[Problem]]:
    """The sound releases, and what is wrong with the others."""

    def work() -> tuple[list[Release], list[Problem]]:
        sound: list[Release] = []
        problems: list[Problem] = []
        for module, platform, version in every_release(home.layout, problems):
            try:
                sound.append(verify_release(home.layout, module, version, platform))
            except Refusal as refusal:
                problems += refusal.problems
        return sound, problems

    return await off_loop(work)
