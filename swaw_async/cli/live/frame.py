"""Draws one frame of the live view with rich."""

import io
import itertools
import time

from rich.console import Console
from rich.text import Text

from swaw_async.cli.console import Terminal
from swaw_async.protocol.wording import and_more
from swaw_async.reports.progress import Progress

_MOST_NODES = 10
_WIDEST_BAR = 40
_STYLES = {"succeeded": "green", "failed": "red", "blocked": "yellow", "skipped": "blue"}


def _clock(seconds: float) -> str:
    minutes, rest = divmod(int(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60}h{minutes % 60:02}m"
    return f"{minutes}m{rest:02}s" if minutes else f"{rest}s"


class Painter:
    def __init__(self, *, colour: bool, unicode: bool) -> None:
        self._full, self._empty, self._cut = "━─…" if unicode else "#-~"
        self._spinner = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏" if unicode else "|/-\\"
        # Told everything, so that it asks nothing of this process, which may be a host.
        self._console = Console(
            file=io.StringIO(),
            force_terminal=True,
            force_jupyter=False,
            legacy_windows=False,
            color_system="standard" if colour else None,
            width=80,
            height=24,
            _environ={},
        )

    def paint(
        self, terminal: Terminal, progress: Progress, elapsed: float, left: float | None
    ) -> list[str]:
        """Lines that fit the terminal's width, and leave most of its height to the output."""
        width = max(1, terminal.columns - 1)
        height = max(1, min(terminal.rows // 2, _MOST_NODES + 2))
        lines = [self._bar(progress, elapsed, left, width), self._counts(progress)]
        room = max(0, height - len(lines))
        shown = len(progress.running) if len(progress.running) <= room else max(0, room - 1)
        now = time.monotonic()
        spinner = self._spinner[int(elapsed * 10) % len(self._spinner)]
        for node_id, (since, note) in itertools.islice(progress.running.items(), shown):
            timer = f" {_clock(now - since):>6} "
            note = f" ({note})" if note else ""
            space = max(2, width - 1 - len(timer) - len(note))
            name = node_id if len(node_id) <= space else self._cut + node_id[1 - space :]
            lines.append(Text.assemble((spinner, "cyan"), (timer, "dim"), name, (note, "yellow")))
        if hidden := len(progress.running) - shown:
            lines.append(Text(f"{'':9}{and_more(hidden)}", "dim"))
        with self._console.capture() as captured:
            for line in lines[:height]:
                line.truncate(width, overflow="crop")
                self._console.print(line, soft_wrap=True)
        return captured.get().splitlines()

    def _bar(self, progress: Progress, elapsed: float, left: float | None, width: int) -> Text:
        total = f"{progress.total:,}"
        facts = f" {progress.ended:>{len(total)},}/{total}  {_clock(elapsed)}"
        if progress.is_stopping:
            facts += "  stopping"
        elif left is not None:
            facts += f"  ~{_clock(max(1, left + 0.5))} left"
        # The bar keeps its length while the times change theirs.
        cells = min(_WIDEST_BAR, width - 2 * len(total) - 24)
        if cells < 4:
            return Text(facts.strip())
        bar, counted = Text(), 0
        for state, style in _STYLES.items():
            counted += progress.counts[state]
            bar.append(self._full * (cells * counted // max(1, progress.total) - len(bar)), style)
        bar.append(self._empty * (cells - len(bar)), "dim")
        return bar.append(facts)

    def _counts(self, progress: Progress) -> Text:
        parts = [Text(f"{len(progress.running):,} running")]
        for state in ("failed", "blocked", "skipped"):
            if count := progress.counts[state]:
                parts.append(Text(f"{count:,} {state}", _STYLES[state]))
        return Text(", ").join(parts)
