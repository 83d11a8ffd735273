"""The body of an atom as Markdown: a heading for each field."""

from collections.abc import Iterator

from swaw_async.atoms.parser import Declaration
from swaw_async.atoms.values import Items, Table, Text


def to_markdown(declaration: Declaration) -> str:
    body = declaration.body
    sections = [f"# {declaration.name or body.text('id')} ({declaration.kind})"]
    for key, value in body.fields:
        text = value.text if isinstance(value, Text) else "\n".join(_bullets(value, ""))
        sections.append(f"## {key}\n{text}")
    return "\n\n".join(sections) + "\n"


def _bullets(value: Items | Table, margin: str) -> Iterator[str]:
    if isinstance(value, Table):
        entries = [(f" {key}:", inner) for key, inner in value.fields]
    else:
        entries = [("", item) for item in value.items]
    for label, inner in entries:
        if isinstance(inner, Text):
            yield f"{margin}-{label} " + inner.text.replace("\n", f"\n{margin}  ")
        else:
            yield f"{margin}-{label}"
            yield from _bullets(inner, margin + "  ")
