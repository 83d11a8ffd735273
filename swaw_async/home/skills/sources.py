"""Where a skill's program is written, and which file its author is to edit."""

import os
from typing import Any

from swaw_async.home.layout import Layout
from swaw_async.home.maps.reader import Node
from swaw_async.home.modules.sources.authoring import has_source, read_settings, source_directory
from swaw_async.home.modules.sources.originals import (
    changes_since_copying,
    copy_of,
    entry_in_copy,
    original_of,
    stale_source_warning,
)
from swaw_async.home.modules.sources.program import MAIN
from swaw_async.home.skills.module_ids import imported_module
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.programs.agent_skill import AGENT_SKILL_FILE
from swaw_async.protocol.skill import SKILL_FILE
from swaw_async.system.files import under


def module_with_source(layout: Layout, node: Node) -> str | None:
    """The module in `author/` that a callable runs, or that an imported category is from."""
    if node.skill is None:
        return imported_module(layout, node.id)
    return node.skill.module if has_source(layout, node.skill.module) else None


def describe_source(layout: Layout, node: Node) -> dict[str, Any]:
    """The keys `edit` and `source` of `skill show`."""
    module = module_with_source(layout, node)
    if node.task_view:
        return {"edit": node.task_view.path, "source": None}
    if module is None:
        return {"edit": node.file(SKILL_FILE) if node.callable else None, "source": None}
    warning = stale_source_warning(layout, module, node.id)
    source: dict[str, Any] = {"problem": warning and str(warning)}
    try:
        settings = read_settings(layout, module)
        original, copy = original_of(layout, settings), copy_of(layout, module, settings)
        # Once only the copy has been edited, an edit to the original would be in conflict with it.
        edit = copy
        if original and not changes_since_copying(layout, module, settings).in_copy:
            edit = original
    except (Refusal, OSError):
        return {"edit": source_directory(layout, module), "source": source}
    if os.path.isdir(edit):
        entry = entry_in_copy(settings) or MAIN
        if settings.entries is not None:
            chosen = node.skill.arguments[0] if node.skill and node.skill.arguments else None
            entry = chosen.removeprefix(f"{settings.copy}/") if chosen else AGENT_SKILL_FILE
        edit = under(edit, entry)
    places = {"original": original, "copy": copy, "with": list(settings.packages)}
    return {"edit": edit, "source": places | source}
