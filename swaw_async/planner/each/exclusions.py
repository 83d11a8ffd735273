"""Tests an item against all tables of `each.exclude` at once, as both may be many."""

from collections.abc import Mapping, Sequence


class Exclusions:
    """A set of tables is a number, in which each table has one bit."""

    def __init__(self, tables: Sequence[Mapping[str, Sequence[str]]]) -> None:
        self._all = (1 << len(tables)) - 1
        self._with_name: dict[str, int] = {}
        self._with_value: dict[tuple[str, str], int] = {}
        for number, table in enumerate(tables):
            bit = 1 << number
            for name, values in table.items():
                self._with_name[name] = self._with_name.get(name, 0) | bit
                for value in values:
                    self._with_value[name, value] = self._with_value.get((name, value), 0) | bit

    def cover(self, values: Mapping[str, str]) -> bool:
        """Whether one table lists the item's value for each of its names."""
        fitting = self._all
        for name, with_name in self._with_name.items():
            fitting &= ~with_name | self._with_value.get((name, values[name]), 0)
        return fitting != 0
