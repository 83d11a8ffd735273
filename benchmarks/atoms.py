"""Times `swaw atoms` on generated corpora of growing size, as whole processes.

Fails if a check of the largest takes 10 s or more, or if the time per atom more than doubles.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LIMIT_SECONDS = 10
PROSE = "A sentence of the usual length, with `code`, a comma and { braces } in it. " * 3
SOURCE = '''// Generated for the benchmark.
rule Atom{number} {{
  id: "@bench/rule-{number}"
  version: "1.0.0"
  domain: benchmark
  description: "{prose}"
  claim: """
    {prose}
    {prose}
  """
  notes: [
    "{prose}",
    "{prose}",
  ]
{edges}
}}
'''


def write_corpus(root: Path, atoms: int) -> None:
    """Four edges an atom. `requires` makes two chains, and `conflicts` edges run between them."""
    root.mkdir()
    chance = random.Random(atoms)
    for number in range(atoms):
        others = chance.sample(range(atoms), 3)
        across = chance.randrange(1 - number % 2, atoms, 2)
        edges = [
            ("requires", number - 2) if number >= 2 else ("compatible", others[0]),
            ("conflicts", across),
            ("related", others[1]),
            ("see-also", others[2]),
        ]
        fields = "\n".join(f"  {verb}: [@bench/rule-{target}]" for verb, target in edges)
        text = SOURCE.format(number=number, prose=PROSE, edges=fields)
        (root / f"rule-{number}.prime").write_text(text, encoding="utf-8")


def timed(*words: object) -> tuple[float, dict]:
    command = [sys.executable, "-m", "swaw_async", "atoms", *map(str, words), "--json"]
    start = time.perf_counter()
    done = subprocess.run(
        command, env=os.environ | {"SWAW_NO_HOST": "1"}, stdout=subprocess.PIPE, check=True
    )
    return time.perf_counter() - start, json.loads(done.stdout)


def measure(atoms: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        sources, out = Path(scratch, "sources"), Path(scratch, "out")
        write_corpus(sources, atoms)
        seconds = {}
        commands = {
            "check sources": ("check", sources),
            "compile": ("compile", sources, "-o", out),
            "check compiled": ("check", out),
        }
        for name, words in commands.items():
            seconds[name], report = timed(*words)
            assert (report["nodes"], report["edges"]) == (atoms, 4 * atoms)
        seconds["load 10 atoms"], loaded = timed("load", out, "@bench/rule-18")
        assert len(loaded["order"]) == 10
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--atoms", type=int, default=10_000, help="The largest size")
    largest = parser.parse_args().atoms
    rows = {atoms: measure(atoms) for atoms in (largest // 4, largest // 2, largest)}
    names = list(rows[largest])
    print("| Atoms | Edges | " + " | ".join(names) + " |\n" + "|---" * (len(names) + 2) + "|")
    for atoms, seconds in rows.items():
        cells = " | ".join(f"{seconds[name]:.2f} s" for name in names)
        print(f"| {atoms:,} | {4 * atoms:,} | {cells} |")
    passed = True
    for name in ("check sources", "check compiled"):
        growth = rows[largest][name] / rows[largest // 4][name]
        print(f"{name}: 4 times the atoms take {growth:.1f} times as long")
        if rows[largest][name] >= LIMIT_SECONDS or growth >= 8:
            passed = False
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
