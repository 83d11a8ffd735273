"""Random projects, in which each node declares what it reads and writes."""

from dataclasses import dataclass, field, fields

TARGET = "core/model"
COMMON_SOURCES = "src/common"

# These can be left out of a project by name.
FEATURES = (
    "collect",
    "output-in-sources",
    "hidden",
    "braces",
    "exclusions",
    "cache-env",
    "wildcards",
    "program",
    "tools",
    "argument",
    "scribbles",
)


@dataclass
class Node:
    """A node writes a digest of all that it reads into its one output.

    A directory output also gets one part for each file in the node's own source directory.
    """

    name: str
    id: str
    cached: bool = False
    # `file`, or a directory: `cleaned` first, with `leftovers`, or built in `incremental` fashion.
    style: str = "file"
    # Where a `-C .` node writes in the project. Any other node writes in its working directory.
    collect: str | None = None
    large: bool = False
    executable: bool = False
    exported: bool = False
    # Maps each source directory to `directory`, `everything`, `suffix`, `braces` or `exclusions`.
    sources: dict[str, str] = field(default_factory=dict)
    hides_sources: bool = False
    parent: str | None = None
    requires: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    scribbles_on: str | None = None
    variables: list[str] = field(default_factory=list)
    has_env_table: bool = False
    uses_program: bool = False
    uses_tool: bool = False
    # What precedes the configuration file's path in an argument, if the node has one.
    config_prefix: str | None = None

    @property
    def own_sources(self):
        return f"src/{self.name}"

    @property
    def config(self):
        return f"config/{self.name}.cfg"

    @property
    def output(self):
        return self.collect or "out"

    @property
    def result_file(self):
        return self.output if self.style == "file" else f"{self.output}/result"

    @property
    def ordered_after(self):
        """The prerequisites whose collected files this node reads in the project."""
        return [self.parent, *self.requires] if self.parent else self.requires

    @property
    def prerequisites(self):
        return self.ordered_after + self.inputs

    def __str__(self):
        values = {one.name: getattr(self, one.name) for one in fields(self)[1:]}
        shown = [f"{key}={value!r}" for key, value in values.items() if value or value == ""]
        return f"{self.name}: {', '.join(shown)}"


def random_project(chance, without):
    """The nodes by name, each after its prerequisites."""
    nodes = {}
    for number in range(chance.randint(4, 8)):
        node = Node(f"n{number}", f"{TARGET}/n{number}", cached=chance.random() < 0.75)
        _choose_edges(chance, node, nodes)
        _choose_output(chance, without, node)
        _choose_sources(chance, without, node)
        _choose_other_reads(chance, without, node)
        nodes[node.name] = node
    for node in nodes.values():
        _choose_from_consumers(chance, without, node, nodes)
    return nodes


def _sometimes(chance, without, feature, probability):
    return chance.random() < probability and feature not in without


def _choose_edges(chance, node, earlier):
    count = min(len(earlier), chance.choice([0, 1, 1, 1, 2, 2]))
    for name in chance.sample(list(earlier), count):
        kind = chance.choice(["inputs", "inputs", "requires", "requires", "parent"])
        if kind == "inputs":
            node.inputs.append(name)
        elif kind == "parent" and node.parent is None:
            node.parent = name
            node.id = f"{earlier[name].id}/{node.name}"
        else:
            node.requires.append(name)


def _choose_output(chance, without, node):
    node.large = chance.random() < 0.25
    node.executable = chance.random() < 0.25
    node.exported = chance.random() < 0.4
    if not _sometimes(chance, without, "collect", 0.6):
        node.style = chance.choice(["file", "cleaned"])
        return
    node.style = chance.choice(["file", "cleaned", "leftovers", "incremental"])
    node.collect = f"build/{node.name}"
    if _sometimes(chance, without, "output-in-sources", 0.25):
        node.collect = f"{node.own_sources}/generated"
    if node.style == "file":
        node.collect += ".c"


def _choose_sources(chance, without, node):
    if node.inputs and not node.collect and chance.random() < 0.4:
        return
    kinds = ["directory", "everything", "suffix"]
    kinds += [kind for kind in ("braces", "exclusions") if kind not in without]
    node.sources[node.own_sources] = chance.choice(kinds)
    if chance.random() < 0.3:
        node.sources[COMMON_SOURCES] = chance.choice(kinds)


def _choose_other_reads(chance, without, node):
    node.has_env_table = chance.random() < 0.3
    node.uses_program = _sometimes(chance, without, "program", 0.3)
    if _sometimes(chance, without, "argument", 0.3):
        node.config_prefix = chance.choice(["", "--config=", "@"])
    if node.cached:
        node.uses_tool = _sometimes(chance, without, "tools", 0.3)
        if _sometimes(chance, without, "cache-env", 0.45):
            node.variables.append("CC")
        if _sometimes(chance, without, "wildcards", 0.3):
            node.variables.append("APP_*")


def _choose_from_consumers(chance, without, node, nodes):
    consumers = [other for other in nodes.values() if node.name in other.inputs]
    if len(consumers) == 1 and _sometimes(chance, without, "scribbles", 0.3):
        consumers[0].scribbles_on = node.name
    # Such a node is never reused, and nothing that is reused rests on it.
    is_last = all(node.name not in other.prerequisites for other in nodes.values())
    if is_last and node.collect and not node.cached:
        node.hides_sources = chance.random() < 0.4
