"""A callable's settings: its own, then those it `extends`, its categories' and its defaults."""

from collections.abc import Mapping
from functools import reduce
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
        self._each_above: dict[Node | None, tuple[Node, ...]] = {None: ()}

    def each_owners(self, node: Node) -> tuple[Node, ...]:
        """The nodes with `each` at or above a node, the outermost first."""
        parent = node.parent
        if parent is not None and parent not in self._each_above:
            self._each_above[parent] = self.each_owners(parent)
        above = self._each_above[parent]
        return above if node.flow.each is None else (*above, node)

    def settings(self, node: Node) -> Settings:
        inherited = self.handed_down(node.parent)
        flow = node.flow
        if not (inherited or flow.settings or flow.defaults or "extends" in flow.edges):
            return DEFAULTS
        if node.id not in self._settings:
            if flow.defaults:
                inherited = overlay(overlay(EMPTY, flow.defaults), inherited)
            layer = overlay(inherited, self.own(node))
            self._settings[node.id] = Settings(**layer) if layer else DEFAULTS
        return self._settings[node.id]

    def handed_down(self, node: Node | None) -> Layer:
        """What the children of a node inherit from the categories above them."""
        if node is None:
            return EMPTY
        if node.id not in self._handed_down:
            layer = self.handed_down(node.parent)
            self._handed_down[node.id] = layer if node.callable else overlay(layer, self.own(node))
        return self._handed_down[node.id]

    def own(self, node: Node) -> Layer:
        """What a node sets itself or through `extends`, where the first named wins."""
        if "extends" not in node.flow.edges:
            return node.flow.settings
        # The nodes being worked out, each with its bases. A long chain would overflow a recursion.
        path = {node: self._bases(node)}
        while path:
            current, bases = next(reversed(path.items()))
            waiting = next((one for one in bases if bases[one].id not in self._declared), None)
            if waiting is None:
                layers = [self._declared[base.id] for base in reversed(bases.values())]
                layers.append(current.flow.settings)
                self._declared[current.id] = reduce(overlay, layers, EMPTY)
                del path[current]
            elif bases[waiting] in path:
                ids = [one.id for one in path]
                loop = ids[ids.index(bases.pop(waiting).id) :]
                message = f"closes a loop: {' extends '.join(loop + loop[:1])}; remove one of these"
                self._maps.problems.append(waiting.problem("cycle", message, *loop))
            else:
                path[bases[waiting]] = self._bases(bases[waiting])
        return self._declared[node.id]

    def _bases(self, node: Node) -> dict[Reference, Node]:
        references = [Reference(node, "extends", one) for one in node.flow.edges.get("extends", ())]
        return {one: base for one in references if (base := follow(self._maps, one))}
