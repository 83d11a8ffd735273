"""When one file changed while something ran, and what that says about its writer."""

import math
from dataclasses import dataclass, field

# Changes to one file within this time are one write.
_WRITE_SECONDS = 0.15
_PAUSE_SECONDS = 5.0
# A service may well write for this long because of what a round has asked of it.
_LAG_SECONDS = 1.0
_FIRST_QUIET_SECONDS, _LONGEST_QUIET_SECONDS = 2.0, 32.0
_STEADY_WRITES = 4


@dataclass(slots=True, eq=False)
class WriteHistory:
    # How many rounds it may start at once, and how many more after a wait.
    prompt_rounds: int
    late_rounds: int
    # The times of the last three writes.
    times: list[float] = field(default_factory=list)
    # The rounds that it has changed in or after, since the last sure save.
    rounds: set[int] = field(default_factory=set)
    is_looping: bool = False
    # The last round that a write followed, and by how long the first such write did.
    _round: int = 0
    _lag: float = 0.0
    # Whether the last write could be that round's doing.
    came_with_a_round: bool = False
    _regular_writes: int = 0
    # It came with each of so many rounds in a row, of which the last had that number.
    _streak: int = 0
    _streak_end: int = 0
    _quiet_seconds: float = _FIRST_QUIET_SECONDS
    _has_had_a_late_round: bool = False

    def add_write(self, now: float, round_number: int, lag: float) -> None:
        """`lag` is the time since that round has ended, and 0 while it is under way."""
        if self.times and now - self.times[-1] > 2 * _LONGEST_QUIET_SECONDS:
            self._quiet_seconds = _FIRST_QUIET_SECONDS
        if self.times and now - self.times[-1] <= _WRITE_SECONDS and round_number == self._round:
            return
        self.times = [*self.times[-2:], now]
        self._regular_writes = self._regular_writes + 1 if self.is_regular else 0
        self.came_with_a_round = lag < _LAG_SECONDS
        if round_number != self._round:
            self.came_with_a_round |= math.isclose(lag, self._lag, rel_tol=0.1)
            self._round, self._lag = round_number, lag
        if self.came_with_a_round and round_number != self._streak_end:
            self._streak = self._streak + 1 if round_number == self._streak_end + 1 else 1
            self._streak_end = round_number

    def count(self, round_number: int) -> None:
        self.rounds.add(round_number)
        self.is_looping |= len(self.rounds) > self.prompt_rounds
        self._has_had_a_late_round = False

    def accept_save(self) -> None:
        self.is_looping = False
        self._streak, self._quiet_seconds = 0, _FIRST_QUIET_SECONDS
        self.rounds.clear()

    @property
    def is_regular(self) -> bool:
        """Whether the last two intervals were alike, as a program's are."""
        if len(self.times) < 3:
            return False
        first, second, third = self.times
        return abs((third - second) - (second - first)) < 0.2 * (third - second)

    @property
    def is_steady(self) -> bool:
        """Whether it has been regular for longer than a person is by chance."""
        return self._regular_writes >= _STEADY_WRITES

    @property
    def changes_with_every_round(self) -> bool:
        """Whether it did so even with the late rounds, whose times no user could foresee."""
        return self.is_looping and self._streak > self.prompt_rounds + self.late_rounds

    @property
    def was_caused_by_a_round(self) -> bool:
        return self.came_with_a_round and self.changes_with_every_round

    @property
    def came_by_itself(self) -> bool:
        """Whether the last write was neither a round's doing nor the next of a long series."""
        return not self.came_with_a_round and (self._has_had_a_late_round or not self.is_looping)

    def follows_a_pause(self, round_began: float) -> bool:
        return self.times[-1] - max([round_began, *self.times[:-1]]) >= _PAUSE_SECONDS

    def is_quiet(self, now: float) -> bool:
        """Whether it has rested for longer than it would if a program kept writing it."""
        seconds = self._quiet_seconds
        if self.is_regular:
            seconds = max(seconds, 1.5 * (self.times[-1] - self.times[-2]))
        return now - self.times[-1] >= seconds

    def note_late_round(self) -> None:
        """The next wait is longer, so that it comes to exceed the pauses of a service's writing."""
        self._has_had_a_late_round = True
        if not self.came_with_a_round:
            self._quiet_seconds = min(2 * self._quiet_seconds, _LONGEST_QUIET_SECONDS)
