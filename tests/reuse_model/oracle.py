"""What a Run may leave behind, worked out without swaw and without a process.

Each node is judged by itself, given what its prerequisites really gave it. It may have either of
two results: that of running it in the project as it stood, or that of running it with its output
removed first. They differ where the node leaves leftovers or builds incrementally.
"""

import hashlib
import posixpath
from dataclasses import dataclass

from tests.reuse_model.files import File, differences, is_within, moved, replaced, within

PADDING_LENGTH = 70_000
SCRIBBLE = "scribbled"
# All that the user writes into an output holds this, and nothing that a node writes does.
BY_HAND = "by hand"
USER_FILE = "notes.txt"


class Mismatch(Exception):
    """swaw did something that its promise does not allow."""


@dataclass
class Conditions:
    """All that a Run starts from. `settings` has each tool's version and each node's mode."""

    files: dict[str, File]
    exports: dict[str, File]
    variables: dict[str, str]
    settings: dict[str, str]
    failing: str | None
    reuses_nothing: bool


@dataclass
class Observed:
    """All that a Run left. Each of `outputs` has the paths under which its node writes it."""

    exit_code: int
    states: dict[str, tuple[str, str | None]]
    executed: list[str]
    outputs: dict[str, dict[str, File]]
    files: dict[str, File]
    exports: dict[str, File]


def require_equal(what, expected, found):
    if expected != found:
        raise Mismatch("\n".join([what, *differences(expected, found)]))


def check_run(nodes, before, observed):
    """Raises Mismatch unless a Run that ended by itself kept the promise."""
    files, exports, outputs = before.files, before.exports, {}
    for node in nodes.values():
        if not all(name in outputs for name in node.prerequisites):
            _check_state(node, "blocked", before, observed)
            continue
        seen = _what_it_reads(node, nodes, before, files, outputs)
        fails_midway = node.name == before.failing and node.name in observed.executed
        state = "failed" if ":broken" in seen or fails_midway else "succeeded"
        _check_state(node, state, before, observed)

        existing = within(files, node.collect) if node.collect else {}
        in_place = _what_it_writes(node, seen, files, existing, fails_midway)
        clean = _what_it_writes(node, seen, files, {}, fails_midway)
        if state == "succeeded":
            output = _unscribbled_output(node, nodes, observed)
            _check_output(node, output, in_place, in_place if before.reuses_nothing else clean)
            outputs[node.name] = output
            if node.exported:
                exports = replaced(exports, node.name, moved(output, node.output, node.name))
        if node.collect:
            files = replaced(files, node.collect, outputs.get(node.name, in_place))
            require_equal(
                f"the project does not hold the output of {node.name}",
                within(files, node.collect),
                within(observed.files, node.collect),
            )
    require_equal("the project's files are wrong", files, observed.files)
    require_equal("the exports are wrong", exports, observed.exports)
    exit_code = 0 if len(outputs) == len(nodes) else 1
    if observed.exit_code != exit_code:
        raise Mismatch(f"the exit code is {observed.exit_code}, not {exit_code}")


def check_stopped_run(nodes, files_before, files_after, executed):
    """Raises Mismatch if a killed or cancelled Run changed a file that is the user's."""
    protected = files_before
    for node in nodes.values():
        if not node.collect:
            continue
        kept = _written_by_hand(within(files_before, node.collect))
        if node.name in executed and node.style == "cleaned":
            kept = {}
        elif node.name in executed:
            kept = within(kept, f"{node.collect}/{USER_FILE}")
        protected = replaced(protected, node.collect, kept)
    _require_kept(protected, files_after)


def check_repeated_run(nodes, executed):
    """Raises Mismatch if a cached node ran again right after a Run that succeeded."""
    # A node that writes into its input is unfit to store, and so may be all that rests on it.
    disturbed = set()
    for node in nodes.values():
        if node.scribbles_on or disturbed.intersection(node.prerequisites):
            disturbed.add(node.name)
        elif node.cached and node.name in executed:
            raise Mismatch(f"{node.name} ran again, though nothing had changed")


def _written_by_hand(files):
    return {path: file for path, file in files.items() if BY_HAND in file.text}


def _require_kept(protected, files):
    found = {path: files[path] for path in protected if path in files}
    require_equal("a file of the user's was lost", protected, found)


def _check_state(node, state, before, observed):
    executions = observed.executed.count(node.name)
    if state == "blocked":
        allowed = [(None, 0)]
    elif state == "failed":
        allowed = [("exit", 1)]
    elif before.reuses_nothing:
        allowed = [(None, 1)]
    elif node.cached:
        allowed = [(None, 1), ("resumed", 0), ("cached", 0)]
    else:
        allowed = [(None, 1), ("resumed", 0)]
    found_state, reason = observed.states[node.name]
    if found_state != state or (reason, executions) not in allowed:
        raise Mismatch(
            f"{node.name} ended as {found_state} ({reason}) and ran {executions} times; "
            f"expected {state}, with a reason and a count from {allowed}"
        )


def _check_output(node, output, in_place, clean):
    if output not in (in_place, clean):
        lines = [f"the output of {node.name} is wrong", "against a Run that reuses nothing:"]
        lines += differences(in_place, output)
        if clean != in_place:
            lines += ["against a clean build:", *differences(clean, output)]
        raise Mismatch("\n".join(lines))
    _require_kept(_written_by_hand(in_place), output)


def _unscribbled_output(node, nodes, observed):
    """A node's output in the Run, less what a consumer that ran in this Run added to it."""
    output = dict(observed.outputs[node.name])
    was_scribbled_on = any(nodes[name].scribbles_on == node.name for name in observed.executed)
    if was_scribbled_on and (file := output.get(node.result_file)):
        output[node.result_file] = file._replace(text=file.text.removesuffix(SCRIBBLE))
    return output


def _is_source(kind, relative):
    if kind == "suffix":
        return relative.endswith(".c")
    if kind == "braces":
        return "/" not in relative and relative.endswith((".c", ".h"))
    if kind == "exclusions":
        return not relative.endswith(".md")
    return True


def _sources(node, directory, files):
    return {
        path: file
        for path, file in within(files, directory).items()
        if _is_source(node.sources[directory], path.removeprefix(f"{directory}/"))
        and not is_within(path, node.output)
    }


def _shown(files):
    """Which of the files are executable, and then all their lines but the comments."""
    lines = [f"executable {path}" for path in sorted(files) if files[path].executable]
    for path in sorted(files):
        code = [line for line in files[path].text.splitlines() if not line.startswith("#")]
        lines += [f"{path}:{line}" for line in code]
    return lines


def _shown_input(producer, output):
    if producer.style != "file":
        return _shown(moved(output, producer.output, "."))
    file = output[producer.output]
    lines = file.text.splitlines()
    return ["executable", *lines] if file.executable else lines


def _what_it_reads(node, nodes, before, files, outputs):
    lines = [node.name]
    for directory in node.sources:
        lines += _shown(_sources(node, directory, files))
    for name in node.ordered_after:
        if nodes[name].collect:
            lines += _shown(within(files, nodes[name].collect))
    for name in node.inputs:
        lines += _shown_input(nodes[name], outputs[name])
    if node.config_prefix is not None:
        lines += _shown(within(files, node.config))
    if "CC" in node.variables:
        lines.append(f"CC={before.variables.get('CC', 'unset')}")
    if "APP_*" in node.variables:
        pairs = [f"{name}={value}" for name, value in before.variables.items()]
        lines += sorted(pair for pair in pairs if pair.startswith("APP_"))
    if node.has_env_table:
        lines.append(f"MODE={before.settings[node.name]}")
    if node.uses_program:
        lines.append(f"program {before.settings['program']}")
    if node.uses_tool:
        lines.append(f"tool {before.settings['tool']}")
    return "".join(f"{line}\n" for line in lines)


def _what_it_writes(node, seen, files, existing, fails_midway):
    """The node's output after an attempt that found `existing` in its place."""
    if ":broken" in seen:
        return existing
    output = {} if node.style == "cleaned" else dict(existing)
    if fails_midway:
        old = output.get(node.result_file, File(""))
        return output | {node.result_file: old._replace(text="unfinished\n")}
    text = f"{hashlib.sha256(seen.encode()).hexdigest()}  -\n"
    if node.large:
        text += "0" * PADDING_LENGTH + "\n"
    output[node.result_file] = File(text, node.executable)
    if node.style == "file" or not node.sources:
        return output
    for path, source in _sources(node, node.own_sources, files).items():
        part = f"{node.output}/{posixpath.basename(path)}.o"
        line = source.text.splitlines(keepends=True)[0]
        is_current = part in output and output[part].text.startswith(line)
        if not (node.style == "incremental" and is_current):
            output[part] = File(line)
    return output
