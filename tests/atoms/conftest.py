import os
import subprocess
import sys

import pytest

from swaw_async.atoms.checking import check_corpus, open_corpus
from swaw_async.atoms.compiler import compile_atoms
from tests.support import REPOSITORY


class Workbench:
    """A source directory and an output directory."""

    def __init__(self, root):
        self.root, self.sources, self.out = root, root / "sources", root / "out"
        self.sources.mkdir()

    def atom(self, name, fields="", kind="rule"):
        """Writes `@t/name`, with `fields` from line 3."""
        return self.file(f"{name}.prime", f'{kind} X {{\n  id: "@t/{name}"\n  {fields}\n}}\n')

    def file(self, name, content):
        path = self.sources / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def compiled_atom(self, name, metadata="", graph=None):
        """Writes `@t/name` into the output, as another compiler might."""
        directory = self.out / "@t" / name
        directory.mkdir(parents=True)
        (directory / "atom.yaml").write_text(f'id: "@t/{name}"\nkind: rule\n{metadata}', "utf-8")
        if graph is not None:
            (directory / "graph.yaml").write_text(graph, "utf-8")
        return directory

    def open(self, path=None):
        return open_corpus(str(path or self.sources))

    def check(self, path=None):
        return check_corpus(self.open(path))

    def edges(self, path=None):
        return sorted(edge[:3] for edge in self.check(path).edges)

    def compile(self, path=None):
        corpus = self.open(path)
        report = check_corpus(corpus)
        assert not report.has_errors, report.findings
        return compile_atoms(corpus, report.atoms, str(self.out))

    def swaw(self, *words):
        return subprocess.run(
            [sys.executable, "-m", "swaw_async", "atoms", *map(str, words)],
            cwd=self.root,
            env=os.environ | {"SWAW_NO_HOST": "1", "PYTHONPATH": str(REPOSITORY)},
            capture_output=True,
            encoding="utf-8",
        )


@pytest.fixture
def bench(tmp_path):
    return Workbench(tmp_path)


@pytest.fixture
def published():
    path = REPOSITORY.parent / "shared/data/atoms/web-style"
    if not path.is_dir():
        pytest.skip("the published web-style corpus is not here")
    return path


@pytest.fixture
def scenario():
    return REPOSITORY / "scenarios/corpus/sources"
