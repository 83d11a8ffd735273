"""What a node looks like to swaw: its `skill.toml`, its `flow.toml` and its shell script.

Scripts also heed variables that no node declares. `MODEL_LOG` is a file that gets the name of each
node that really runs, `MODEL_FAIL` names a node that fails, and `MODEL_HOLD` lists the points at
which a script says that it is held, and waits for a line from the pipe `MODEL_RELEASE`.
"""

import tomli_w

from tests.reuse_model.oracle import PADDING_LENGTH, SCRIBBLE

# For each kind of sources: the patterns that declare them, and the `find` arguments that read them.
_SOURCES = {
    "directory": (["DIR"], "DIR"),
    "everything": (["DIR/**"], "DIR"),
    "suffix": (["DIR/**/*.c"], "DIR -name '*.c'"),
    "braces": (["DIR/*.{c,h}"], "DIR -maxdepth 1 -name '*.[ch]'"),
    "exclusions": (["DIR/**", "!DIR/**/*.md"], "DIR ! -name '*.md'"),
}

_FUNCTIONS = """\
hold() {
  case " $MODEL_HOLD " in *" $1 "*)
    echo "held in $SWAW_RUN_ID at $1"; read -r line < "$MODEL_RELEASE";;
  esac
}
list() { find "$@" -type f | sort; }
show() {
  for file; do [ ! -x "$file" ] || echo "executable $file"; done
  grep -Hv '^#' "$@" /dev/null
}
show_directory() (cd "$1" && show $(list .))
show_file() { [ ! -x "$1" ] || echo executable; cat "$1"; }"""


def program_text(version):
    """The program that `exec` finds on PATH, in place of `sh`."""
    return f'#!/bin/sh\nPROGRAM_VERSION={version} exec sh "$@"\n'


def tool_text(version):
    return f"#!/bin/sh\necho tool {version}\n"


def skill_text(node, nodes):
    arguments = ["-C", "."] if node.collect else []
    arguments += ["model-program" if node.uses_program else "sh", "-c", _script(node, nodes), "sh"]
    if node.config_prefix is not None:
        arguments.append(node.config_prefix + node.config)
    skill = {"schema": "swaw.harness.skill/v2", "module": "swaw/core/exec", "version": "1.*"}
    return tomli_w.dumps(skill | {"executable": "exec", "arguments": arguments})


def flow_text(node, nodes, mode):
    output = {"collect": node.collect} if node.collect else {"path": node.output}
    if node.exported:
        output["export"] = node.name
    flow = {"schema": "swaw.async.flow/v1", "outputs": {"out": output}}
    if node.sources and not node.hides_sources:
        flow["sources"] = [
            pattern.replace("DIR", directory)
            for directory, kind in node.sources.items()
            for pattern in _SOURCES[kind][0]
        ]
    if node.cached:
        flow["cache"] = _cache_table(node) or True
    if node.has_env_table:
        flow["env"] = {"MODE": mode}
    if node.requires:
        flow["requires"] = [nodes[name].id for name in node.requires]
    if node.inputs:
        flow["inputs"] = {name: {"from": nodes[name].id, "output": "out"} for name in node.inputs}
    if any(other.parent == node.name for other in nodes.values()):
        flow["order"] = "parent-success"
    return tomli_w.dumps(flow)


def _cache_table(node):
    table = {}
    if node.variables:
        table["env"] = node.variables
    if node.uses_tool:
        table["tools"] = ["model-tool"]
    return table


def _script(node, nodes):
    lines = [_FUNCTIONS, f'echo {node.name} >> "$MODEL_LOG"', f"hold {node.name}:start"]
    lines += ["seen=$(", 'cd "$SWAW_PROJECT_DIR"', *_reading(node, nodes), ")"]
    lines.append("case $seen in *:broken*) exit 1;; esac")
    if node.style == "cleaned":
        lines.append(f"rm -rf {node.output}")
    lines += [
        f"mkdir -p {node.result_file.rpartition('/')[0] or '.'}",
        f"echo unfinished > {node.result_file}",
        f'[ "$MODEL_FAIL" != {node.name} ] || exit 2',
        f"hold {node.name}:middle",
        *_writing(node),
        f"hold {node.name}:end",
    ]
    if node.scribbles_on:
        file = _input_path(node.scribbles_on)
        if nodes[node.scribbles_on].style != "file":
            file += "/result"
        # An input may be read-only, which must not fail the node.
        lines.append(f"printf '{SCRIBBLE}' >> {file} || true")
    return "\n".join(lines)


def _input_path(name):
    return f'"$SWAW_INPUT_{name.upper()}"'


def _listing(node, directory):
    search = _SOURCES[node.sources[directory]][1].replace("DIR", directory)
    return f"list {search} ! -path '{node.own_sources}/generated*'"


def _reading(node, nodes):
    yield f"echo {node.name}"
    for directory in node.sources:
        yield f"show $({_listing(node, directory)})"
    for name in node.ordered_after:
        if nodes[name].collect:
            yield f"show $(list {nodes[name].collect})"
    for name in node.inputs:
        function = "show_file" if nodes[name].style == "file" else "show_directory"
        yield f"{function} {_input_path(name)}"
    if node.config_prefix is not None:
        yield f'show "${{1#{node.config_prefix}}}"'
    if "CC" in node.variables:
        yield 'echo "CC=${CC-unset}"'
    if "APP_*" in node.variables:
        yield "env | grep ^APP_ | sort"
    if node.has_env_table:
        yield 'echo "MODE=$MODE"'
    if node.uses_program:
        yield 'echo "program $PROGRAM_VERSION"'
    if node.uses_tool:
        yield "model-tool"


def _writing(node):
    yield f"printf '%s\\n' \"$seen\" | sha256sum > {node.result_file}"
    if node.large:
        yield f"printf '%0{PADDING_LENGTH}d\\n' 0 >> {node.result_file}"
    yield f"chmod {755 if node.executable else 644} {node.result_file}"
    if node.style == "file" or not node.sources:
        return
    yield f'for source in $(cd "$SWAW_PROJECT_DIR"; {_listing(node, node.own_sources)}); do'
    yield f"part={node.output}/${{source##*/}}.o"
    yield 'read -r line < "$SWAW_PROJECT_DIR/$source"'
    if node.style == "incremental":
        yield '[ -f $part ] && read -r old < $part && [ "$old" = "$line" ] && continue'
    yield 'echo "$line" > $part'
    yield "done"
