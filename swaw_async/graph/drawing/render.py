"""Pictures as DOT, Mermaid and SVG. Labels are escaped, so any id stays text."""

import re

from swaw_async.graph.drawing.picture import STROKES, Picture
from swaw_async.protocol.errors import printable

_DOT_LOOKS = {
    "solid": "",
    "outside": ', style="rounded,dashed"',
    "faded": ', color="#8c959f", fontcolor="#8c959f"',
    "join": ", shape=folder, style=solid",
}
_MERMAID_SHAPES = {"solid": "[%s]", "outside": "([%s])", "faded": "[/%s/]", "join": "{{%s}}"}


def _dot_text(*lines: str) -> str:
    escaped = (printable(line).replace("\\", "\\\\").replace('"', '\\"') for line in lines if line)
    return '"' + "\\n".join(escaped).replace("\n", " ").replace("&", "&amp;") + '"'


def to_dot(picture: Picture) -> str:
    lines = [f"digraph {_dot_text(picture.title)} {{"]
    lines += ["  rankdir=LR;", "  node [shape=box, style=rounded];"]
    for box in picture.boxes:
        label = _dot_text(box.id, box.note)
        lines.append(f"  {_dot_text(box.id)} [label={label}{_DOT_LOOKS[box.look]}];")
    for source, target, kind in picture.arrows:
        stroke = STROKES[kind]
        style = f'color="{stroke.colour}"' + (", style=dashed" if stroke.dashed else "")
        lines.append(f'  {_dot_text(source)} -> {_dot_text(target)} [label="{kind}", {style}];')
    return "\n".join([*lines, "}", ""])


def _mermaid_text(*lines: str) -> str:
    shown = (printable(line) for line in lines if line)
    escaped = (re.sub(r"[^\w /.@+,-]", lambda found: f"#{ord(found[0])};", one) for one in shown)
    return '"' + "<br>".join(escaped) + '"'


def to_mermaid(picture: Picture) -> str:
    names = {box.id: f"n{number}" for number, box in enumerate(picture.boxes)}
    lines = ["flowchart LR"]
    for box in picture.boxes:
        shape = _MERMAID_SHAPES[box.look] % _mermaid_text(box.id, box.note)
        lines.append(f"  {names[box.id]}{shape}")
    for source, target, kind in picture.arrows:
        arrow = "-.->" if STROKES[kind].dashed else "-->"
        lines.append(f"  {names[source]} {arrow}|{kind}| {names[target]}")
    return "\n".join([*lines, ""])


def _to_svg(picture: Picture) -> str:
    from swaw_async.graph.drawing.svg import to_svg  # Every call of a target imports this module.

    return to_svg(picture)


RENDERERS = {"dot": to_dot, "mermaid": to_mermaid, "svg": _to_svg}
