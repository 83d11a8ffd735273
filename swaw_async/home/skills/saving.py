"""Creates or updates a skill from the text of a script, as an agent does."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from swaw_async.home.layout import Layout
from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.home.modules.sources.authoring import (
    Publication,
    authored_program,
    has_source,
    latest_release,
    read_settings,
    sync_module,
)
from swaw_async.home.modules.sources.bundling import describe_bundle
from swaw_async.home.modules.sources.copying import write_source
from swaw_async.home.modules.sources.needs import undeclared_imports
from swaw_async.home.modules.sources.originals import original_of
from swaw_async.home.modules.sources.program import Program
from swaw_async.home.skills.module_ids import LOCAL, ModuleUse, own_module_ids
from swaw_async.home.skills.node_files import (
    check_skill_id,
    checked_skill,
    sound_node,
    write_node_files,
)
from swaw_async.protocol.errors import Refusal, quoted, refuse
from swaw_async.protocol.flow import parse_flow
from swaw_async.protocol.flow_values import FLOW_FILE, FLOW_LIMIT
from swaw_async.protocol.help_text import HELP_REST_FILE, help_files
from swaw_async.protocol.names import relative_path_fault
from swaw_async.protocol.programs.dependencies import environment_of, merged, package_name
from swaw_async.protocol.programs.python_source import first_line, is_python, syntax_fault
from swaw_async.protocol.programs.source_settings import SourceSettings
from swaw_async.protocol.rewriting import EMPTY_FLOW, rewritten, table_of
from swaw_async.protocol.skill import RESULT, SKILL_FILE, Skill
from swaw_async.protocol.versions import selector_for
from swaw_async.system.files import write_new

RESULT_FILE = "result.json"
_names_the_result = re.compile(rb"(?m)^(?![ \t]*(?:#|//)).*(?<![\w.-])result\.json(?![\w.])").search


@dataclass(frozen=True, slots=True)
class SkillText:
    """What is None stays as it is. `params` and `outputs` are tables as in `flow.toml`."""

    id: str
    script: str | None = None
    help: str | None = None
    params: Mapping[str, Any] | None = None
    outputs: Mapping[str, str] | None = None
    packages: Sequence[str] | None = None


class Saved(NamedTuple):
    is_new: bool
    publication: Publication
    undeclared_imports: list[str]
    names_the_result: bool


def script_of(layout: Layout, node: Node) -> Program:
    """The one file that a skill runs, if saving may replace it."""
    assert node.skill is not None
    module = node.skill.module
    if module.startswith(LOCAL) and has_source(layout, module):
        program = authored_program(layout, module)
        if not program.is_directory:
            return program
    message = f"{node.id} runs {module}, which is no single script of its own; choose another id"
    raise refuse("exists", message, node.id)


def save_skill(layout: Layout, text: SkillText) -> Saved:
    """All is checked first. A module that another skill runs is left to that one."""
    check_skill_id(text.id)
    with layout.lock("map"):
        maps = SkillMaps(layout)
        node = sound_node(maps, text.id)
        skill = node.skill if node else None
        earlier = script_of(layout, node) if node and skill else None
        if earlier is None and (text.script is None or text.help is None):
            raise refuse("usage", f"{text.id} is a new skill; give its script and its help")
        if node and not skill and (node.children or node.files):
            message = f"{text.id} is a category; save beneath it, as {text.id}/NAME"
            raise refuse("exists", message, text.id)
        if skill and earlier:
            _refuse_unpublished_edits(layout, text.id, skill.module, earlier)
        source = _source(text, earlier)
        packages = _packages(text, source, earlier)
        files = _node_files(node, text, source)
        module = _own_module(layout, text.id, skill)
        replaced = [earlier.path] if earlier and skill and skill.module == module else []
        _write_script(layout, module, source, packages, replaced)
        publication = sync_module(layout, module)
        release, arguments = publication.release, skill.arguments if skill else ()
        runs = Skill(module, selector_for(release.version), release.executable, arguments)
        if runs != skill:
            files[SKILL_FILE] = checked_skill(text.id, runs)
        write_node_files(maps, text.id, files)
        missing = undeclared_imports(authored_program(layout, module))
    return Saved(
        skill is None,
        publication,
        next(iter(missing.values()), []),
        bool(_names_the_result(source)),
    )


def _own_module(layout: Layout, node_id: str, skill: Skill | None) -> str:
    use = ModuleUse(layout)
    if skill and use.skills_of(skill.module) == [node_id]:
        if original := original_of(layout, read_settings(layout, skill.module)):
            message = (
                f"{node_id} is a copy of this file, which is the one to edit; choose another id"
            )
            raise refuse("exists", message, node_id, file=original)
        return skill.module
    return next(filter(use.is_free, own_module_ids(node_id)))


def _encoded(text: str, what: str) -> bytes:
    try:
        return text.encode()
    except UnicodeEncodeError:
        raise refuse("usage", f"the {what} is not valid Unicode; write it again") from None


def _refuse_unpublished_edits(layout: Layout, node_id: str, module: str, script: Program) -> None:
    """Saving would either overwrite them or publish them."""
    latest = latest_release(layout, module)
    if latest and not script.is_published_as(latest):
        step = f"ask the user to undo them, or to publish them with `swaw skill update {node_id}`"
        message = f"this file has edits that are not published; {step}"
        raise refuse("edited-copy", message, node_id, file=script.path)


def _packages(text: SkillText, source: bytes, earlier: Program | None) -> tuple[str, ...]:
    """A new script's header has the say over the packages that an earlier save has named."""
    if text.packages is not None or earlier is None:
        return merged((), text.packages or ())
    if text.script is None:
        return earlier.packages
    header = environment_of(source, ()) or {}
    in_header = set(map(package_name, header.get("dependencies", ())))
    return tuple(one for one in earlier.packages if package_name(one) not in in_header)


def _source(text: SkillText, earlier: Program | None) -> bytes:
    if text.script is None:
        assert earlier is not None
        return Path(earlier.path).read_bytes()
    source = _encoded(text.script.removeprefix("\ufeff").replace("\r\n", "\n"), "script")
    if source.lstrip().startswith(b"#!"):
        source = source.lstrip()
    if not source.strip():
        raise refuse("usage", "the script is empty; give its whole text")
    if is_python(_name_of(source), source) and (fault := syntax_fault(source)):
        step = "correct it, or begin another language with a #! line"
        raise refuse("invalid-module", f"the script is not valid Python: {fault}; {step}")
    return source


def _name_of(source: bytes) -> str:
    """Not the skill's name, by which the script could hide a package that it imports."""
    is_other = first_line(source).startswith(b"#!") and not is_python("", source)
    return "main" if is_other else "main.py"


def _write_script(
    layout: Layout, module: str, source: bytes, packages: tuple[str, ...], replaced: list[str]
) -> None:
    def fill(directory: str) -> SourceSettings:
        write_new(path := os.path.join(directory, _name_of(source)), source)
        try:
            describe_bundle(Program(path, packages=packages))
        except Refusal as refusal:
            raise refusal.at("script") from None
        return SourceSettings(packages=packages)

    write_source(layout, module, fill, replaced)


def _node_files(node: Node | None, text: SkillText, source: bytes) -> dict[str, bytes | None]:
    files: dict[str, bytes | None] = {}
    if text.help is not None:
        _encoded(text.help, "help")
        files |= {HELP_REST_FILE: None, **help_files(text.help)}
    present = (node.flow.text if node else None) or EMPTY_FLOW
    table = table_of(present)
    outputs = text.outputs
    for name, path in (outputs or {}).items():
        if fault := relative_path_fault(path):
            raise refuse(
                "invalid-path", f"the output {quoted(name)} is not valid: {fault}", text.id
            )
    if outputs is None and text.script is not None:
        outputs = _with_result(table.get("outputs", {}), source)
    for key, value in (("params", text.params), ("outputs", outputs)):
        if value:
            table[key] = value
        elif value is not None:
            table.pop(key, None)
    try:
        flow = rewritten(present, table, {})
        parse_flow(flow)
    except (Refusal, UnicodeEncodeError) as error:
        causes = error.problems if isinstance(error, Refusal) else ()
        message = "; ".join(one.message for one in causes) or "a text is not valid Unicode"
        raise refuse("usage", message, text.id) from None
    if len(flow) > FLOW_LIMIT:
        raise refuse("too-large", "the params and outputs exceed 1 MiB; shorten them", text.id)
    return files if flow == present else {**files, FLOW_FILE: flow}


def _with_result(outputs: Mapping[str, Any], source: bytes) -> Mapping[str, Any]:
    """The declared outputs, with the usual `result` exactly if the script names its file."""
    if outputs.get(RESULT, RESULT_FILE) != RESULT_FILE:
        return outputs
    others = {name: output for name, output in outputs.items() if name != RESULT}
    return {**others, RESULT: RESULT_FILE} if _names_the_result(source) else others
