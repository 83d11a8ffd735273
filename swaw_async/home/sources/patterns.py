"""The patterns of `sources`, followed one name at a time so that a single walk serves them all."""

import fnmatch
import functools
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from swaw_async.system.glob import has_wildcard, split_pattern

MOST_ALTERNATIVES = 1000
# A pattern reaches these only by naming them.
_TOOL_DIRECTORIES = frozenset((".git", "__pycache__"))
_BRACKETED = re.compile(r"\[([{},\\])\]")
_HIDDEN = re.compile("\0([0-9]{3})")
# An alternative's number, and how many of its parts a path has matched.
_Position = tuple[int, int]


def is_exclusion(pattern: str) -> bool:
    return pattern.startswith("!")


def in_order_of_effect(patterns: Sequence[str]) -> list[str]:
    """An exclusion takes from the patterns before it, so those that stand first go last."""
    first = next((at for at, one in enumerate(patterns) if not is_exclusion(one)), 0)
    return [*patterns[first:], *patterns[:first]]


def as_literal(text: str) -> str:
    """A pattern that matches just this text."""
    return re.sub(r"[*?[{},\\]", r"[\g<0>]", text)


def alternatives(pattern: str) -> list[str]:
    """The pattern without its `!`, and all that its braces expand to. Too many are a ValueError."""
    written = pattern.removeprefix("!")
    if "{" not in written:
        return [written]
    import bracex

    # bracex knows no brackets, so `[{]` and its like are hidden from it. No pattern holds a NUL.
    hidden = _BRACKETED.sub(lambda found: f"\0{ord(found[1]):03}", written)
    try:
        expanded = bracex.expand(hidden, keep_escapes=True, limit=MOST_ALTERNATIVES)
    except (bracex.ExpansionLimitException, RecursionError):
        message = f"its braces give over {MOST_ALTERNATIVES:,} patterns; use a wildcard"
        raise ValueError(message) from None
    shown = (_HIDDEN.sub(lambda found: f"[{chr(int(found[1]))}]", one) for one in expanded)
    # A real name may have braces in it.
    return list(dict.fromkeys((written, *filter(None, shown))))


class _Alternative(NamedTuple):
    """A pattern without braces. An exclusion takes paths from those of a lower `rank`."""

    pattern: str
    rank: int
    parts: list[str]

    def is_spelt_out(self, count: int) -> bool:
        """Whether it has so many parts, and no wildcard among them."""
        return count <= len(self.parts) and not any(map(has_wildcard, self.parts[:count]))


class Patterns:
    """A list of patterns. `start` is their progress at the directory that they are relative to."""

    def __init__(self, patterns: Sequence[str], passed_over: Collection[str]) -> None:
        self.passed_over = passed_over
        self.alternatives: list[_Alternative] = []
        self._progress: dict[frozenset[_Position], Progress] = {}
        for rank, pattern in enumerate(in_order_of_effect(patterns)):
            for alternative in alternatives(pattern):
                parts = split_pattern(alternative)
                while parts[-1:] == ["**"]:  # A directory stands for its content anyway.
                    parts.pop()
                self.alternatives.append(_Alternative(pattern, rank, parts))
        self.start = self.progress((number, 0) for number in range(len(self.alternatives)))

    def progress(self, reached: Iterable[_Position]) -> "Progress | None":
        """The one Progress for these positions, or None if nothing can match from there."""
        positions = set()
        excluded_below = -1
        for number, matched in reached:
            one = self.alternatives[number]
            positions.add((number, matched))
            while one.parts[matched : matched + 1] == ["**"]:  # It may stand for no directory.
                matched += 1
                positions.add((number, matched))
            if matched == len(one.parts) and is_exclusion(one.pattern):
                excluded_below = max(excluded_below, one.rank)
        kept = frozenset(p for p in positions if self.alternatives[p[0]].rank > excluded_below)
        if all(is_exclusion(self.alternatives[number].pattern) for number, _ in kept):
            return None
        return self._progress.get(kept) or self._progress.setdefault(kept, Progress(self, kept))

    def match(self, relative: str, barred: str | None = None) -> bool:
        """Whether a path matches, by its text alone. `barred` is a name at the top."""
        first, *rest = relative.split("/")
        at = self.start
        if at is not None:
            at = at.after_barred(first) if first == barred else at.after(first)
        for name in rest:
            if at is None:
                break
            at = at.after(name)
        return at is not None and bool(at.matched)


class Progress:
    """How far the patterns have got at some path."""

    def __init__(self, patterns: Patterns, positions: Collection[_Position]) -> None:
        self._patterns = patterns
        # The patterns that match the path, or a directory above it.
        self.matched: set[str] = set()
        # Unless a directory here must be listed, only these names in it can lead to a match.
        self.needs_listing = False
        self.names: dict[str, list[_Position]] = {}
        self._wildcards: list[tuple[Callable[[str], object], _Position]] = []
        self._for_any_name: list[_Position] = []
        self._next: dict[tuple[_Position, ...], Progress | None] = {}
        for number, matched in positions:
            self._add(number, matched)

    def _add(self, number: int, matched: int) -> None:
        one = self._patterns.alternatives[number]
        part = one.parts[matched] if matched < len(one.parts) else "**"
        if matched == len(one.parts):
            self.matched.add(one.pattern)
        if has_wildcard(part) and not is_exclusion(one.pattern):
            self.needs_listing = True
        if part == "**":
            self._for_any_name.append((number, matched))
            return
        # A part with wildcards also matches itself, as `[id]` may be a real name.
        self.names.setdefault(part, []).append((number, matched + 1))
        if has_wildcard(part):
            covers_hidden = part.startswith(".") or "**" in one.parts[:matched]
            expression = ("" if covers_hidden else r"(?!\.)") + fnmatch.translate(part)
            self._wildcards.append((re.compile(expression).match, (number, matched + 1)))

    def after(self, name: str) -> "Progress | None":
        """The progress at a name in this directory, or None if nothing matches at or beneath it."""
        if name in self._patterns.passed_over:
            return self._after_tool_directory(name)
        reached = tuple(self.names.get(name, ()))
        for matches, position in self._wildcards:
            if matches(name):
                reached += (position,)
        if reached not in self._next:
            self._next[reached] = self._patterns.progress((*reached, *self._for_any_name))
        return self._next[reached]

    def after_any_name(self) -> "Progress | None":
        """`after`, if that is the same for every name but those passed over. Otherwise None."""
        return None if self.names else self.after("")

    def _after_tool_directory(self, name: str) -> "Progress | None":
        return self._patterns.progress((*self.names.get(name, ()), *self._exclusions_at(name)))

    def after_barred(self, name: str) -> "Progress | None":
        """`after`, for a name that only a pattern without a wildcard up to there may reach."""
        every = self._patterns.alternatives
        named = [at for at in self.names.get(name, ()) if every[at[0]].is_spelt_out(at[1])]
        return self._patterns.progress((*named, *self._exclusions_at(name)))

    def _exclusions_at(self, name: str) -> list[_Position]:
        reached = [*self.names.get(name, ()), *self._for_any_name]
        reached += [position for matches, position in self._wildcards if matches(name)]
        every = self._patterns.alternatives
        return [position for position in reached if is_exclusion(every[position[0]].pattern)]


@functools.lru_cache(maxsize=1024)
def source_patterns(patterns: tuple[str, ...]) -> Patterns:
    return Patterns(patterns, _TOOL_DIRECTORIES)


WHOLE_DIRECTORY = Patterns(["."], passed_over=())
