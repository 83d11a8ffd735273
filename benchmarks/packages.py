"""A project of many packages, each with a build and a test, that swaw and turbo both run."""

import json
import random
from pathlib import Path
from typing import NamedTuple

from benchmarks.graphs import Graph, Step

SOURCE_BYTES = 4000
SOURCES_IN_A_DIRECTORY = 50


class Package(NamedTuple):
    name: str
    needs: tuple[str, ...]
    source_count: int

    @property
    def directory(self) -> str:
        return f"packages/{self.name}"

    def scripts(self) -> dict[str, str]:
        """The shell command of each task. A build reads its sources and the builds it needs."""
        read = " ".join(["src/*/*", *(f"../{name}/dist/sums" for name in self.needs)])
        return {
            "build": f"rm -rf dist && mkdir dist && cksum {read} > dist/sums",
            "test": f"cksum {read} | cmp - dist/sums",
        }


def make_packages(count: int, source_count: int) -> list[Package]:
    """Packages that share the sources evenly. Each needs up to three of those before it."""
    chance = random.Random(count)
    names = [f"p{number:02}" for number in range(count)]
    return [
        Package(name, tuple(chance.sample(names[:number], min(3, number))), source_count // count)
        for number, name in enumerate(names)
    ]


def write_packages(directory: Path, packages: list[Package]) -> None:
    """The same packages give the same bytes."""
    for package in packages:
        chance = random.Random(package.name)
        place = directory / package.directory
        for number in range(package.source_count):
            source = place / "src" / f"d{number // SOURCES_IN_A_DIRECTORY}" / f"s{number}.txt"
            source.parent.mkdir(parents=True, exist_ok=True)
            source.write_text(chance.randbytes(SOURCE_BYTES // 2).hex())
        manifest = {
            "name": package.name,
            "version": "1.0.0",
            "scripts": package.scripts(),
            "dependencies": dict.fromkeys(package.needs, "*"),
        }
        (place / "package.json").write_text(json.dumps(manifest))


def task_graph(packages: list[Package]) -> Graph:
    """The tasks as cached nodes. Their sources are the files that turbo hashes by default."""
    steps = []
    for package in packages:
        sources = [f"{package.directory}/src", f"{package.directory}/package.json"]
        cached = f"cache = true\nsources = {json.dumps(sources)}\n"
        collected = f'outputs.dist = {{ collect = "{package.directory}/dist" }}\n'
        flows = {"build": cached + collected, "test": cached}
        parents = {
            "build": tuple(f"{name}-build" for name in package.needs),
            "test": (f"{package.name}-build",),
        }
        for task, script in package.scripts().items():
            step = Step(f"{package.name}-{task}", package.name, parents[task], ("-c", script))
            steps.append(step._replace(flow=flows[task], directory=package.directory))
    return Graph(f"packages-{len(packages)}", "sh", steps)
