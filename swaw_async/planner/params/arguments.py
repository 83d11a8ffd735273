"""A node's dynamic arguments: the caller's words, and the parameters that have an `arg`."""

from collections.abc import Mapping, Sequence

from swaw_async.protocol.params import Param


def _option_words(option: str, param: Param, value: str) -> list[str]:
    if option.endswith("="):
        return [option + value]
    if param.type == "bool":
        return [option] if value == "true" else []
    return [option, value]


def with_params(
    words: Sequence[str], params: Mapping[str, Param], values: Mapping[str, str]
) -> tuple[str, ...]:
    """Options follow the last position, so that they move none. A gap is a ValueError."""
    positions: dict[int, str] = {}
    options: list[str] = []
    for name, value in values.items():
        arg = params[name].arg if name in params else None
        if isinstance(arg, str):
            options += _option_words(arg, params[name], value)
        elif arg is not None and positions.setdefault(arg, name) != name:
            cause = f"the parameters {positions[arg]} and {name} both have arg = {arg}"
            raise ValueError(f"{cause}; give each its own position")
    made = list(words)
    for position, name in sorted(positions.items()):
        if position > len(made) + 1:
            cause = f"the parameter {name} has arg = {position}, and nothing stands before it"
            raise ValueError(f"{cause}; give the earlier arguments, or lower the position")
        made.insert(position - 1, values[name])
    last = max(positions, default=0)
    return (*made[:last], *options, *made[last:])
