"""What was meant by a word that is neither a command nor a target."""

import contextlib
import difflib

from swaw_async.cli.invocation import Invocation
from swaw_async.home.layout import find_layout
from swaw_async.home.maps.reader import SkillMaps
from swaw_async.protocol.errors import Refusal, nearest, quoted, refuse
from swaw_async.protocol.names import CORE, METHODS

# Words that other tools have as commands.
_HABITS = {
    "run": "leave it out, as in `swaw core/helloworld`",
    "search": "did you mean 'find'?",
    "version": "did you mean --version?",
    **dict.fromkeys(("list", "ls"), f"`swaw {CORE}/.help` lists the nodes"),
    **dict.fromkeys(("status", "history"), "did you mean `swaw runs list`?"),
    **{
        name: f"did you mean `swaw runs {name}`?"
        for name in ("logs", "resume", "cancel", "replay", "prune")
    },
    **{
        word: f"a method follows its node, as in `swaw {CORE}/NODE/.{name}`"
        for name in METHODS
        for word in (name, f".{name}")
    },
}


def unknown_word(call: Invocation, word: str, commands: list[str]) -> Refusal:
    """It reads a bounded part of the maps."""
    lead = f"{quoted(word)} is no command, and no target either, as it has no '/'"
    name, target, likeness = word[:200].lower(), None, 0.0
    with contextlib.suppress(Refusal, OSError):
        maps = SkillMaps(find_layout(call.caller, call.line.home, call.line.user))
        if name in maps.map_ids():
            return refuse("invalid-target", f"{lead}; `swaw {name}/.help` lists the nodes")
        target, likeness = _nearest_target(maps, name)
    if name == CORE:
        return refuse("invalid-target", f"{lead}; `swaw {CORE}/.help` lists the nodes")
    command = nearest(name, commands)
    if name in _HABITS and likeness < 1:
        step = _HABITS[name]
    elif target and likeness > (_likeness(name, command) if command else 0.6):
        step = f"did you mean {target}?"
    elif command:
        step = f"did you mean {command!r}?"
    else:
        step = "see `swaw --help`, or look for a node with `swaw find WORDS`"
    return refuse("usage", f"{lead}; {step}")


def _likeness(one: str, other: str) -> float:
    return difflib.SequenceMatcher(None, one, other).ratio()


def _nearest_target(maps: SkillMaps, word: str) -> tuple[str | None, float]:
    # Other tools write `ci:test` or `ci.test`.
    as_path = word.replace(":", "/").replace(".", "/").removeprefix(f"{CORE}/")
    best, likeness = None, 0.0
    for path in dict.fromkeys((word, as_path)):
        if node_id := maps.nearest_id(f"{CORE}/{path}"):
            ending = "/".join(node_id.split("/")[-1 - path.count("/") :])
            if _likeness(path, ending) > likeness:
                best, likeness = node_id, _likeness(path, ending)
    node = maps.find(best) if best else None
    return (f"{best}/.tree" if node and not node.callable else best), likeness
