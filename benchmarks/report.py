"""Prints figures and judges them against their targets."""

import os
import platform
import re
from collections.abc import Mapping
from pathlib import Path

import psutil

import swaw_async
from benchmarks.peers import installed_versions
from benchmarks.timing import Timing

MIB = 1024 * 1024


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    return model[1] if model else platform.processor() or platform.machine()


def describe_machine() -> str:
    memory = psutil.virtual_memory().total / 1024 / MIB
    peers = [f"{name} {number or 'not installed'}" for name, number in installed_versions().items()]
    return (
        f"{_processor()}, {os.cpu_count()} CPUs, {memory:.0f} GiB, load {os.getloadavg()[0]:.1f}; "
        f"{platform.system()} {platform.release()}; Python {platform.python_version()}\n"
        f"swaw {swaw_async.__version__}; {', '.join(peers)}"
    )


class Report:
    """The targets are for the full sizes, so without `judges` none holds and none is missed."""

    def __init__(self, *, judges: bool) -> None:
        self._judges = judges
        self.missed: list[str] = []

    def line(self, text: str) -> None:
        print(text, flush=True)

    def timings(self, timings: Mapping[str, Timing]) -> None:
        for name, timing in timings.items():
            how = f"median of {timing.rounds}" if timing.rounds > 1 else "one round"
            self.line(f"  {name:<52}{timing.seconds:9.3f} s    {how}")

    def figure(self, label: str, value: float | None, unit: str, most: float | None = None) -> None:
        if value is None:
            self.line(f"  {label:<52}  not measured")
            return
        verdict = ""
        if most is not None:
            verdict = f"at most {most:g} {unit}"
            if self._judges:
                verdict += ": holds" if value <= most else ": MISSED"
                if value > most:
                    self.missed.append(label)
        digits = 0 if unit == "MiB" else 3
        self.line(f"  {label:<52}{value:9.{digits}f} {unit:<4} {verdict}".rstrip())

    def ratio(
        self, timings: Mapping[str, Timing], ours: str, theirs: str, most: float | None = None
    ) -> None:
        ratio = timings[ours].seconds / timings[theirs].seconds if theirs in timings else None
        self.figure(f"{ours} / {theirs}", ratio, "x", most)

    def memory(self, label: str, peak_bytes: int | None, most_mib: int) -> None:
        self.figure(f"peak memory, {label}", peak_bytes and peak_bytes / MIB, "MiB", most_mib)
