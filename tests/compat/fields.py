"""The paths and types in JSON documents, and which of a release's are gone."""

from collections import defaultdict

# The keys of these objects are ids, names or paths, and no fields.
_TABLES = {
    *("commands", "content", "copies", "env", "files", "inputs", "mounts", "nodes", "outputs"),
    *("cacheMisses", "pools", "resources", "retired", "statusCommands", "variables"),
}
_TYPES = {
    dict: "object",
    list: "array",
    str: "string",
    bool: "boolean",
    int: "number",
    float: "number",
    type(None): "null",
}


def _walk(value, path, key=None):
    yield path or ".", _TYPES[type(value)]
    if isinstance(value, list):
        for item in value:
            yield from _walk(item, f"{path}[]")
    elif isinstance(value, dict):
        for name, item in value.items():
            shown = "*" if key in _TABLES else name
            yield from _walk(item, f"{path}.{shown}", shown)


class Fields:
    """Collects the fields of documents, under a name for where they came from."""

    def __init__(self):
        self._types = defaultdict(lambda: defaultdict(set))

    def add(self, source, document):
        for path, json_type in _walk(document, ""):
            self._types[source][path].add(json_type)
        return document

    def add_events(self, source, events):
        for event in events:
            self.add(f"{source}: {event['event']}", event)

    def to_json(self):
        return {
            source: {path: "|".join(sorted(paths[path])) for path in sorted(paths)}
            for source, paths in sorted(self._types.items())
        }


def lost_fields(released, current):
    """One line for each loss. A field that could be null may now always have a value."""
    lost = []
    for source, paths in released.items():
        if source not in current:
            lost.append(f"{source} is gone")
            continue
        for path, types in paths.items():
            now = current[source].get(path)
            if now is None:
                lost.append(f"{source}: {path} is gone")
            elif set(types.split("|")) - {"null", *now.split("|")}:
                lost.append(f"{source}: {path} was {types}, and is {now}")
    return lost


def changed_values(released, current, path=""):
    """One line for each value of a document that is gone or differs. Objects may gain keys."""
    if isinstance(released, dict) and isinstance(current, dict):
        for key, value in released.items():
            if key in current:
                yield from changed_values(value, current[key], f"{path}.{key}")
            else:
                yield f"{path}.{key} is gone"
    elif isinstance(released, list) and isinstance(current, list) and len(released) == len(current):
        for index, pair in enumerate(zip(released, current, strict=True)):
            yield from changed_values(*pair, f"{path}[{index}]")
    elif released != current:
        yield f"{path} was {released!r}, and is {current!r}"
