"""A plan's picture in which one box stands for all the instances of a node."""

from collections import Counter
from collections.abc import Callable

from swaw_async.graph.drawing.picture import Arrow, Box, Picture
from swaw_async.planner.plan import Plan
from swaw_async.planner.views import picture_of
from swaw_async.protocol.each.ids import template_id


def folded_picture(plan: Plan, note_for: Callable[[int], str]) -> Picture:
    """Boxes have the map's ids. `note_for` is given the number of a box's instances."""
    whole = picture_of(plan)
    counts = Counter(template_id(one.id) for one in plan.nodes if one.callable and "@" in one.id)
    boxes: dict[str, Box] = {}
    for box in whole.boxes:
        folded_id = template_id(box.id)
        if folded_id not in counts:
            boxes.setdefault(folded_id, box._replace(id=folded_id))
        elif folded_id not in boxes or (boxes[folded_id].look == "faded" and box.look != "join"):
            boxes[folded_id] = Box(folded_id, note_for(counts[folded_id]), box.look)
    arrows = (Arrow(template_id(a), template_id(b), kind) for a, b, kind in whole.arrows)
    between = [arrow for arrow in dict.fromkeys(arrows) if arrow.source != arrow.target]
    return Picture(whole.title, list(boxes.values()), between)
