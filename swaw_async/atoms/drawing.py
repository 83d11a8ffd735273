"""A corpus as a picture, as text and as JSON."""

import os
from typing import Any

from swaw_async.atoms.corpus import Corpus
from swaw_async.atoms.missing import MISSING_REFERENCE
from swaw_async.graph.drawing.picture import Arrow, Box, Picture
from swaw_async.protocol.errors import Refusal


def draw(corpus: Corpus) -> Picture:
    """Pictures a corpus, loops, clashes and missing atoms included. A faulty file is refused."""
    atoms, problems = corpus.read_all()
    faults = [one for one in problems if one.severity == "error" and one.code != MISSING_REFERENCE]
    if faults:
        raise Refusal(*faults)
    boxes = {atom_id: Box(atom_id, atoms[atom_id].kind or "") for atom_id in sorted(atoms)}
    arrows = []
    for atom_id in sorted(atoms):
        for edge in atoms[atom_id].written_edges:
            arrows.append(Arrow(atom_id, edge.target, edge.verb))
            note = "ambiguous" if edge in atoms[atom_id].ambiguous else "missing"
            boxes.setdefault(edge.target, Box(edge.target, note, "faded"))
    return Picture(os.path.basename(os.path.normpath(corpus.root)), list(boxes.values()), arrows)


def to_text(picture: Picture) -> str:
    lines = {box.id: [f"{box.id} ({box.note})" if box.note else box.id] for box in picture.boxes}
    for arrow in picture.arrows:
        lines[arrow.source].append(f"  {arrow.kind} {arrow.target}")
    return "".join(f"{line}\n" for own in lines.values() for line in own)


def to_json(picture: Picture) -> dict[str, Any]:
    present = [box for box in picture.boxes if box.look != "faded"]
    nodes = [{"id": box.id, "kind": box.note or None} for box in present]
    edges = [{"from": one.source, "to": one.target, "kind": one.kind} for one in picture.arrows]
    return {"schema": "swaw.async.atom-graph/v1", "nodes": nodes, "edges": edges}
