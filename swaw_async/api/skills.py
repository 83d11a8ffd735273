"""Adding, updating, saving, importing and removing skills.

An interrupt waits for the change that is under way, so that none is half made.
"""

from swaw_async.api.datahome import DataHome, off_loop
from swaw_async.home.layout import Layout
from swaw_async.home.maps.reader import SkillMaps
from swaw_async.home.maps.task_view import TaskView
from swaw_async.home.modules.sources.program import Program as Program
from swaw_async.home.modules.sources.program import read_script
from swaw_async.home.skills import adding, importing, saving, updating
from swaw_async.home.skills.adding import NewSkill as NewSkill
from swaw_async.home.skills.agent_folders import find_folders
from swaw_async.home.skills.importing import Imported as Imported
from swaw_async.home.skills.in_git import git_warnings
from swaw_async.home.skills.node_files import check_skill_id
from swaw_async.home.skills.removing import Removed, remove_nodes
from swaw_async.home.skills.saving import Saved as Saved
from swaw_async.home.skills.saving import SkillText as SkillText
from swaw_async.home.skills.updating import SkillUpdate as SkillUpdate
from swaw_async.home.tasks.access import bring_in_line, read_maps, refuse_places_of_tasks
from swaw_async.home.tasks.source import task_file_path
from swaw_async.planner.check.referrers import referrers_of
from swaw_async.protocol.caller import Caller
from swaw_async.protocol.errors import Problem, Refusal, refuse
from swaw_async.protocol.names import is_within
from swaw_async.protocol.wording import counted


async def add_skill(home: DataHome, new: NewSkill) -> list[Problem]:
    """Gives warnings of what its program will lack."""
    await off_loop(lambda: refuse_places_of_tasks(home.layout, [new.id]))
    return await off_loop(lambda: adding.add_skill(home.layout, new), to_the_end=True)


async def update_skill(home: DataHome, update: SkillUpdate) -> updating.Updated:
    await off_loop(lambda: _refuse_tasks(home.layout, update.id, "has no script to publish"))
    return await off_loop(lambda: updating.update_skill(home.layout, update), to_the_end=True)


async def save_skill(home: DataHome, text: SkillText) -> Saved:
    await off_loop(lambda: refuse_places_of_tasks(home.layout, [text.id]))
    return await off_loop(lambda: saving.save_skill(home.layout, text), to_the_end=True)


async def saved_script(home: DataHome, node_id: str) -> str:
    """The text that `save_skill` would replace."""

    def read(maps: SkillMaps) -> str:
        node = maps.require(node_id)
        if node.skill is None:
            raise refuse("not-callable", f"{node_id} is a category, and has no script", node_id)
        return read_script(saving.script_of(home.layout, node).path).decode(errors="replace")

    return await off_loop(lambda: read_maps(home.layout, read))


async def import_skills(
    home: DataHome, directory: str, at: str, packages: tuple[str, ...], *, force: bool
) -> tuple[list[Imported], list[Problem]]:
    """Imports an Agent Skills folder or a tree of them. Problems are of those that it left out."""
    check_skill_id(at)
    folders = await off_loop(lambda: find_folders(directory, at))
    await off_loop(lambda: refuse_places_of_tasks(home.layout, folders))
    return await off_loop(
        lambda: importing.import_folders(home.layout, folders, packages, force=force),
        to_the_end=True,
    )


async def warnings_of_git(home: DataHome, caller: Caller, node_ids: list[str]) -> list[Problem]:
    """For skills whose sources have just been copied."""
    return await off_loop(lambda: git_warnings(home.layout, caller, node_ids))


async def remove_skill(home: DataHome, node_id: str, *, recursive: bool) -> Removed:
    return await off_loop(lambda: _remove(home.layout, node_id, recursive), to_the_end=True)


def _refuse_tasks(layout: Layout, node_id: str, consequence: str) -> TaskView | None:
    """Refuses a task, or a node above one. Otherwise it gives the tasks."""
    tasks = bring_in_line(layout)
    if tasks is None:
        return None
    if task := next((one for one in tasks.nodes if is_within(one, node_id)), None):
        message = f"{task} is a task, and {consequence}; edit it in this file"
        raise refuse("usage", message, task, file=task_file_path(layout), line=tasks.line_of(task))
    return TaskView(task_file_path(layout), tasks)


def _remove(layout: Layout, node_id: str, recursive: bool) -> Removed:
    tasks = _refuse_tasks(layout, node_id, "would come back")
    with layout.lock("map"):
        maps = SkillMaps(layout, task_view=tasks)
        root = maps.require(node_id)
        nodes = list(maps.walk(root))
        if len(nodes) > 1 and not recursive:
            beneath = counted(len(nodes) - 1, "node")
            message = f"{node_id} has {beneath} beneath it; add --recursive to remove them too"
            raise refuse("usage", message, node_id)
        referrers = referrers_of(maps, root)
        if referrers.problems:
            raise Refusal(*referrers.problems)
        return remove_nodes(maps, nodes, referrers.named_above)
