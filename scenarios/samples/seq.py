"""The steps of a toy sequencing pipeline. Each is called as `seq.py STEP ARGUMENT...`."""

import sys
from collections import Counter
from pathlib import Path


def _reads(files: tuple[str, ...]) -> list[tuple[str, str]]:
    """The bases and the qualities of each read in these FASTQ files."""
    lines: list[str] = []
    for file in files:
        lines += Path(file).read_text().splitlines()
        if len(lines) % 4:
            sys.exit(f"{file} is cut short: its last read has {len(lines) % 4} of 4 lines")
    return list(zip(lines[1::4], lines[3::4], strict=True))


def _listed(file: str) -> list[Path]:
    return [Path(line) for line in Path(file).read_text().splitlines()]


def count(sample: str, *mates: str) -> None:
    print(f"sample {sample}: {len(_reads(mates))} reads")


def keep_good_reads(group: str, least_quality: str, *mates: str) -> None:
    for bases, qualities in _reads(mates):
        if min(map(ord, qualities)) - ord("!") >= int(least_quality):
            print(group, bases, sep="\t")


def split(inputs: str, directory: str) -> None:
    groups: dict[str, list[str]] = {}
    for table in _listed(inputs):
        for line in table.read_text().splitlines():
            group, bases = line.split("\t")
            groups.setdefault(group, []).append(bases + "\n")
    Path(directory).mkdir()
    for group, reads in groups.items():
        Path(directory, f"{group}.txt").write_text("".join(reads))


def gc(group: str, file: str) -> None:
    bases = "".join(Path(file).read_text().split())
    share = (bases.count("G") + bases.count("C")) / len(bases)
    print(f"group {group}: {len(bases)} bases, {share:.1%} GC")


def kmers(length: str, least: str, file: str) -> None:
    bases, k = "".join(Path(file).read_text().split()), int(length)
    counts = Counter(bases[at : at + k] for at in range(len(bases) - k + 1))
    print(f"{k}-mers seen {least} times or more: {sum(n >= int(least) for n in counts.values())}")


def report(inputs: str) -> None:
    print("".join(file.read_text() for file in _listed(inputs)), end="")


if __name__ == "__main__":
    steps = {step.__name__: step for step in (count, split, gc, kmers, report)}
    {**steps, "filter": keep_good_reads}[sys.argv[1]](*sys.argv[2:])
