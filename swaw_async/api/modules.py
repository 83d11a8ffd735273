"""Publishing and verifying Module Releases."""

from swaw_async.api.datahome import DataHome, off_loop
from swaw_async.home.modules.releases import Release, every_release, verify_release
from swaw_async.home.modules.sources.authoring import Publication, publish_program, sync_all
from swaw_async.home.modules.sources.program import Program as Program
from swaw_async.protocol.errors import Problem, Refusal


async def publish_module(
    home: DataHome, program: Program, module: str, version: str, executable: str
) -> Publication:
    return await off_loop(
        lambda: publish_program(home.layout, program, module, version, executable)
    )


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
