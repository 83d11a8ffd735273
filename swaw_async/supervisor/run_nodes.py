"""The nodes of a Run by their indices: those of the plan, and after them those that it gains."""

from collections.abc import Iterable, Iterator

from swaw_async.planner.plan import PlanNode, as_join
from swaw_async.protocol.each.ids import template_id


class RunNodes:
    def __init__(self, planned: Iterable[PlanNode]) -> None:
        self.by_index = list(planned)
        self.place = {node.id: index for index, node in enumerate(self.by_index)}
        self._planned = len(self.by_index)
        self._instances: dict[int, list[int]] = {}

    def find(self, node_id: str) -> PlanNode | None:
        return self.by_index[self.place[node_id]] if node_id in self.place else None

    def add(self, instances: list[PlanNode], templates: list[str]) -> list[int]:
        """Makes joins of the templates, and gives the index of each instance's template."""
        by_map_id = {template_id(one): self.place[one] for one in templates}
        for template in by_map_id.values():
            self.by_index[template] = as_join(self.by_index[template])
        found = [by_map_id[template_id(node.id)] for node in instances]
        for node, template in zip(instances, found, strict=True):
            self.place[node.id] = len(self.by_index)
            self._instances.setdefault(template, []).append(len(self.by_index))
            self.by_index.append(node)
        return found

    def in_order(self, indices: Iterable[int] | None = None) -> Iterator[PlanNode]:
        """In the plan's order, where instances stand just before their template."""
        for index in range(self._planned) if indices is None else indices:
            if index in self._instances:
                yield from self.in_order(self._instances[index])
            yield self.by_index[index]
