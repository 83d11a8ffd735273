"""Finds exports that overlap, as an export replaces all that is at its path."""

from dataclasses import dataclass, field


@dataclass(slots=True)
class _Place:
    """`owner` was the first to export to it, and `first_beneath` the first to export beneath it."""

    owner: str | None = None
    first_beneath: str | None = None
    inner: dict[str, "_Place"] = field(default_factory=dict)


class ExportedPaths:
    def __init__(self) -> None:
        self._root = _Place()

    def add(self, path: str, owner: str) -> str | None:
        """Takes a normalised path. It returns another owner at, above or beneath it, if any."""
        place, rivals = self._root, []
        for name in path.split("/"):
            place.first_beneath = place.first_beneath or owner
            place = place.inner.get(name) or place.inner.setdefault(name, _Place())
            rivals.append(place.owner)
        rivals.append(place.first_beneath)
        place.owner = place.owner or owner
        return next((one for one in reversed(rivals) if one and one != owner), None)
