"""A callable's settings: its own, then those it `extends`, then its categories'."""

from collections.abc import Mapping
from typing import Any

from swaw_async.home.maps.reader import Node, SkillMaps
from swaw_async.planner.references import Reference, follow
from swaw_async.protocol.settings import DEFAULTS, EMPTY, Settings, overlay

Layer = Mapping[str, Any]


class Inheritance:
    def __init__(self, maps: SkillMaps) -> None:
        self._maps = maps
        self._declared: dict[str, Layer] = {}
        self._handed_down: dict[str, Layer] = {}
        self._settings: dict[str, Settings] = {}

    def settings(self, node: Node) -> Settings:
        defaults, flow = self._defaults_beneath(node.parent), node.flow
        if not (defaults or flow.settings or "extends" in flow.edges):
            return DEFAULTS
        found = self._settings.get(node.id)
        if found is None:
            layer = overlay(defaults, self._own(node))
            found = self._settings[node.id] = Settings(**layer) if layer else DEFAULTS
        return found

    def _defaults_beneath(self, node: Node | None) -> Layer:
        if node is None:
            return EMPTY
        layer = self._handed_down.get(node.id)
        if layer is None:
            layer = self._defaults_beneath(node.parent)
            if not node.callable:
                layer = overlay(layer, self._own(node))
            self._handed_down[node.id] = layer
        return layer

    def _own(self, node: Node) -> Layer:
        """What a node sets itself or through `extends`, where the first named wins."""
        if "extends" not in node.flow.edges:
            return node.flow.settings
        path = {node.id: self._bases(node)}
        stack = [node]
        while stack:
            current = stack[-1]
            bases = path[current.id]
            waiting = next((one for one in bases if one[1].id not in self._declared), None)
            if waiting is None:
                layer: Layer = EMPTY
                for _, base in reversed(bases):
                    layer = overlay(layer, self._declared[base.id])
                self._declared[current.id] = overlay(layer, current.flow.settings)
                del path[stack.pop().id]
            elif waiting[1].id in path:
                self._report_loop(waiting[0], list(path)[list(path).index(waiting[1].id) :])
                bases.remove(waiting)
            else:
                path[waiting[1].id] = self._bases(waiting[1])
                stack.append(waiting[1])
        return self._declared[node.id]

    def _bases(self, node: Node) -> list[tuple[Reference, Node]]:
        references = [Reference(node, "extends", one) for one in node.flow.edges.get("extends", ())]
        return [(one, base) for one in references if (base := follow(self._maps, one))]

    def _report_loop(self, reference: Reference, loop: list[str]) -> None:
        message = f"closes a loop: {' extends '.join([*loop, loop[0]])}; remove one of these"
        self._maps.problems.append(reference.problem("cycle", message, *loop))
