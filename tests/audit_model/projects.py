"""Makes a random project whose declaration is right, and has no entry to spare."""

import random
import shlex
from dataclasses import dataclass, field

import tomli_w

_NAMES = ("plain", "two words", "it's", 'say "x"', "é中", "a,b", "(1) = 2", "<t>", "x.y.z")
# Each reads $F, and goes on if that is missing, as it may well be once an edge is gone.
_READS = (
    'cat "$F"',
    'wc -c < "$F"',
    '(cd "$(dirname "$F")" && cat "./$(basename "$F")")',
    'env -C "$(dirname "$F")" sha1sum "./$(basename "$F")"',
    'cat "$PWD/src/../$F"',
    "echo \"$F\" | xargs -d '\\n' cat",
    't=$(mktemp -p .); cp "$F" "$t"; cat "$t"; rm "$t"',
    'ln -s "$PWD/$F" "$SWAW_NODE_DIR/link"; cat "$SWAW_NODE_DIR/link"; rm "$SWAW_NODE_DIR/link"',
    'tar -cf - "$F" | wc -c',
    '"./$F"',
    '[ -f "$F" ] && cat "$F"',
)
# Each writes a script to $F, whose directory exists.
_TEXT = "printf '#!/bin/sh\\n'"
_WRITES = (
    f'{_TEXT} > "$F"',
    f'{_TEXT} | tee "$F"',
    f'{_TEXT} > "$F.part"; mv "$F.part" "$F"',
    f't=$(mktemp); {_TEXT} > "$t"; cp "$t" "$F"; rm "$t"',
    f'{_TEXT} > "$SWAW_NODE_DIR/t"; mv "$SWAW_NODE_DIR/t" "$F"',
    f'{_TEXT} > "$F.part"; ln -f "$F.part" "$F"; rm "$F.part"',
    f'(cd "$(dirname "$F")"; {_TEXT} > "./$(basename "$F")")',
)
# None of these is a finding.
_NOISE = (
    "ls -l . src",
    "find . -name '*.none'",
    "mkdir -p .pytest_cache __pycache__; date > .pytest_cache/v; date > __pycache__/x.pyc",
    'date > "$SWAW_NODE_DIR/scratch"',
    "t=$(mktemp -dp .); date > $t/a; cat $t/a; rm -r $t",
    "cat /etc/passwd; [ -e optional.cfg ]",
    "flock shared.lock true",
)


@dataclass
class Node:
    name: str
    is_cached: bool
    lines: list[str] = field(default_factory=list)
    requires: list[str] = field(default_factory=list)
    # Each entry of the declaration, with the files that it stands for.
    sources: dict[str, list[str]] = field(default_factory=dict)
    outputs: dict[str, list[str]] = field(default_factory=dict)
    ancestors: set[str] = field(default_factory=set)

    def use(self, command, path):
        self.lines.append(f"F={shlex.quote(path)}; {command}")


@dataclass
class Model:
    nodes: list[Node]
    # It is written as the tasks of a swaw.toml, or else as skills.
    has_tasks: bool

    def reference(self, name):
        return f"all/{name}" if self.has_tasks else f"core/all/{name}"

    def write(self, project):
        for node in self.nodes:
            for path in (path for files in node.sources.values() for path in files):
                project.write(path, "#!/bin/sh\n").chmod(0o755)

    def declare(self, project):
        tasks = {}
        for node in self.nodes:
            keys = {"requires": list(map(self.reference, node.requires))} if node.requires else {}
            if node.is_cached:
                keys["sources"] = list(node.sources)
            script = "\n".join(("set +e", *node.lines, "true"))
            if self.has_tasks:
                tasks[f"all/{node.name}"] = {"run": script, "outputs": list(node.outputs), **keys}
                continue
            outputs = {f"o{at}": {"collect": path} for at, path in enumerate(node.outputs)}
            keys |= {"outputs": outputs, "cache": node.is_cached}
            project.exec(f"core/all/{node.name}", "-C", ".", "sh", "-c", script, **keys)
        if tasks:
            project.write("swaw.toml", tomli_w.dumps({"tasks": tasks}))


def random_model(chance: random.Random) -> Model:
    nodes: list[Node] = []
    # Names in another order than the edges, so that neither gives the other away.
    names = chance.sample(range(10), chance.randint(3, 7))
    for number in names:
        node = Node(f"n{number}", is_cached=not nodes or chance.random() < 0.7)
        _add_sources(chance, node)
        _add_prerequisites(chance, node, nodes)
        node.lines += chance.sample(_NOISE, chance.randint(0, 2))
        chance.shuffle(node.lines)
        _add_outputs(chance, node)
        nodes.append(node)
    return Model(nodes, has_tasks=chance.random() < 0.6)


def _add_sources(chance, node):
    for number, name in enumerate(chance.sample(_NAMES, chance.randint(1, 2))):
        directory = f"src/{node.name}-{number}"
        files = [f"{directory}/{name}.in", f"{directory}/more.in"]
        pattern = chance.choice((files[0], directory, f"{directory}/*.in"))
        node.sources[pattern] = files[:1] if pattern == files[0] else files
        for path in node.sources[pattern]:
            node.use(chance.choice(_READS), path)


def _add_prerequisites(chance, node, earlier):
    """It reads some earlier nodes' outputs, and requires those that no other leads to."""
    used = chance.sample(earlier, min(len(earlier), chance.randint(len(earlier) == 1, 3)))
    indirect = set().union(*(one.ancestors for one in used))
    node.requires = [one.name for one in used if one.name not in indirect]
    node.ancestors = indirect | {one.name for one in used}
    for one in used:
        files = chance.choice(list(one.outputs.values()))
        node.use(chance.choice(_READS), chance.choice(files))


def _add_outputs(chance, node):
    for number, name in enumerate(chance.sample(_NAMES, chance.randint(1, 2))):
        path = f"{chance.choice(('', 'out/', 'out/deep/'))}{node.name}-{number} {name}"
        is_directory = chance.random() < 0.3
        node.outputs[path] = [f"{path}/a", f"{path}/sub/b"] if is_directory else [path]
        for file in node.outputs[path]:
            write = chance.choice(_WRITES)
            node.use(f'mkdir -p "$(dirname "$F")"; {write}; chmod +x "$F"', file)
