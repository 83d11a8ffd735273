"""A corpus as a picture, as text and as JSON."""

import os
from typing import Any

from swaw_async.atoms.corpus import Corpus
from swaw_async.graph.drawing.picture import Arrow, Box, Picture
from swaw_async.protocol.errors import Refusal

_MISSING = "missing"


def draw(corpus: Corpus) -> Picture:
    """Pictures a corpus, loops, clashes and missing atoms included. A faulty file is refused."""
    atoms, problems = corpus.read_all()
    if errors := [problem for problem in problems if problem.severity == "error"]:
        raise Refusal(*errors)
    boxes = {atom_id: Box(atom_id, atoms[atom_id].kind or "") for atom_id in sorted(atoms)}
    arrows = [Arrow(one, edge.target, edge.verb) for one in boxes for edge in atoms[one].edges]
    for arrow in arrows:
        boxes.setdefault(arrow.target, Box(arrow.target, _MISSING, "faded"))
    return Picture(os.path.basename(os.path.normpath(corpus.root)), list(boxes.values()), arrows)


def to_text(picture: Picture) -> str:
    lines = {box.id: [f"{box.id} ({box.note})" if box.note else box.id] for box in picture.boxes}
    for arrow in picture.arrows:
        lines[arrow.source].append(f"  {arrow.kind} {arrow.target}")
    return "".join(f"{line}\n" for own in lines.values() for line in own)


def to_json(picture: Picture) -> dict[str, Any]:
    present = [box for box in picture.boxes if box.note != _MISSING]
    nodes = [{"id": box.id, "kind": box.note or None} for box in present]
    edges = [{"from": one.source, "to": one.target, "kind": one.kind} for one in picture.arrows]
    return {"schema": "swaw.async.atom-graph/v1", "nodes": nodes, "edges": edges}
