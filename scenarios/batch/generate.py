"""Writes 500 files of made-up rainfall into readings/, the same ones every time."""

import random
from pathlib import Path

rng = random.Random(500)
readings = Path(__file__).with_name("readings")
readings.mkdir(exist_ok=True)
for station in range(500):
    days = "".join(f"{day},{rng.randrange(40)}\n" for day in range(1, 31))
    (readings / f"station-{station:03}.csv").write_text("day,mm\n" + days)
