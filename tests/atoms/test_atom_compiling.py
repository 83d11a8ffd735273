import errno
import json
import os
import subprocess
import sys

import pytest
import yaml

from swaw_async.atoms import compiler
from swaw_async.atoms.loader import load
from swaw_async.protocol.errors import Refusal
from swaw_async.protocol.verbs import VERBS

needs_links = pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")


def files(root):
    found = (path for path in root.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in found}


def test_the_layout_is_plain_yaml_with_slugs_resolved(bench):
    description = 'no: "yes"\n- [\x7f\u2028 中文'
    written = description.replace('"', '\\"')
    bench.atom(
        "a", f'version: 1.0 description: "{written}" requires: b contract: {{must-avoid: c}}'
    )
    bench.atom("b")
    bench.atom("c")
    bench.compile()
    assert yaml.safe_load((bench.out / "@t/a/atom.yaml").read_bytes()) == {
        "schema": "swaw.async.atom/v1",
        "id": "@t/a",
        "kind": "rule",
        "version": "1.0",
        "description": description,
        "contract": {"must-avoid": ["@t/c"]},
    }
    graph = yaml.safe_load((bench.out / "@t/a/graph.yaml").read_bytes())
    assert graph == {"edges": [{"verb": "requires", "target": "@t/b"}]}
    assert description.encode() in (bench.out / "@t/a/chunks/full.md").read_bytes()


@pytest.mark.parametrize(
    "atom_id",
    [
        *("@t/../../x", "../x", "@../x", "@t/..", "@t/.", "/x", "@t//x", "@t/a/b", "@t/", "x", ""),
        *(
            "@t/..\\\\x",
            "C:\\\\x",
            "@t/a:b",
            "@t/nul",
            "@t/a.",
            "@t/a\0",
            "@t/a\\n",
            "@t/" + "长" * 99,
        ),
    ],
)
def test_an_id_that_is_no_safe_path_is_an_error(bench, atom_id):
    bench.file("a.prime", f'rule X {{\n id: "{atom_id}" }}')
    atoms, _, (found,) = bench.check()
    assert (atoms, found.code, found.line, found.column) == ({}, "syntax", 2, 6)


def test_a_second_compile_updates_removes_and_spares_other_files(bench):
    sources = {name: bench.atom(name) for name in ("same", "edit", "edit-2", "gone", "gone-2")}
    bench.compile()
    bench.compiled_atom("foreign")
    notes = ["README.md", "@t/notes.txt", "@t/edit-2/notes.txt", "@t/gone-2/chunks/mine.md"]
    for name in notes:
        (bench.out / name).write_text("mine")
    bench.atom("edit", "related: same")
    bench.atom("edit-2", "related: same")
    sources["gone"].unlink()
    sources["gone-2"].unlink()
    written, unchanged, removed = map(sorted, bench.compile())
    assert (written, unchanged) == (["@t/edit", "@t/edit-2"], ["@t/same"])
    assert removed == ["@t/gone", "@t/gone-2"]
    assert all((bench.out / name).read_text() == "mine" for name in notes)
    assert not (bench.out / "@t/gone").exists()
    assert list(bench.check(bench.out).atoms) == ["@t/edit", "@t/edit-2", "@t/foreign", "@t/same"]
    assert bench.edges(bench.out) == bench.edges()


def test_an_atom_that_swaw_did_not_write_is_not_replaced(bench):
    bench.atom("a")
    bench.atom("b")
    bench.compiled_atom("b")
    before = files(bench.out)
    with pytest.raises(Refusal) as refused:
        bench.compile()
    assert refused.value.code == "output-taken"
    assert files(bench.out) == before


@pytest.mark.parametrize("failing", range(5))
def test_a_failed_rename_leaves_the_output_as_it_was(bench, monkeypatch, failing):
    bench.atom("a")
    bench.atom("b")
    gone = bench.atom("gone")
    bench.compile()
    before = files(bench.out)
    bench.atom("a", "related: b")
    bench.atom("b", "related: a")
    gone.unlink()
    calls = iter(range(100))

    def replace(source, destination):
        if next(calls) == failing:
            raise OSError(errno.ENOSPC, "full")
        os.replace(source, destination)

    monkeypatch.setattr(compiler, "replace", replace)
    monkeypatch.setattr(compiler, "exchange", lambda *_: False)
    with pytest.raises(OSError, match="full"):
        bench.compile()
    assert files(bench.out) == before


@needs_links
@pytest.mark.parametrize("link", ["@t", "@t/a", "@t/a/chunks"])
def test_a_link_in_the_output_is_not_written_through(bench, link):
    bench.atom("a")
    (elsewhere := bench.root / "elsewhere").mkdir()
    (bench.out / link).parent.mkdir(parents=True)
    (bench.out / link).symlink_to(elsewhere)
    with pytest.raises(Refusal) as refused:
        bench.compile()
    assert (refused.value.code, list(elsewhere.iterdir())) == ("link", [])


@needs_links
def test_a_linked_chunk_is_not_read(bench):
    source = bench.atom("a")
    bench.compile()
    (chunk := bench.out / "@t/a/chunks/full.md").unlink()
    chunk.symlink_to(source)
    corpus = bench.open(bench.out)
    with pytest.raises(Refusal, match="not followed"):
        corpus.content(corpus.get("@t/a"))


@needs_links
@pytest.mark.parametrize("name", ["loop", "@loop", "loop.prime"])
def test_a_link_to_itself_beside_compiled_atoms_is_passed_over(bench, name):
    bench.atom("a")
    bench.compile()
    (bench.out / name).symlink_to(name)
    checked = bench.swaw("check", bench.out)
    assert checked.returncode == 0, checked.stderr
    assert list(bench.check(bench.out).atoms) == ["@t/a"]


def test_the_published_form_is_read_and_atom_yaml_wins(bench):
    graph = "relations:\n  - type: see_also\n    target: c\n"
    bench.compiled_atom("a", 'relations:\n  - { type: requires, target: "@t/b" }', graph)
    bench.compiled_atom("b", graph=graph)
    bench.compiled_atom("c", graph="relations:\n  []\n")
    assert bench.edges(bench.out) == [("@t/a", "requires", "@t/b"), ("@t/b", "see-also", "@t/c")]


def test_an_unknown_verb_lists_the_14(bench):
    bench.compiled_atom("a", graph="edges:\n- verb: needs\n  target: a\n")
    (found,) = bench.check(bench.out).findings
    assert (found.file, found.line) == (str(bench.out / "@t/a/graph.yaml"), 2)
    assert all(verb in found.message for verb in VERBS)


EXPANDING_ALIASES = "a0: &a0 [x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50)
)
BAD_YAML = {
    "is not read": "edges: !!python/object/apply:os.mkdir [MARK]",
    "aliases are not read": EXPANDING_ALIASES,
    "more than 64 deep": "edges: " + "[" * 100,
    "nest": "edges: " + "[" * 500_000,  # Some versions of libyaml stop this themselves.
    "larger than 4,096 KiB": "#" * 4_200_000,
    "not valid YAML": "edges: [",
    "control character": "edges: \0",
    "stands twice": "edges: []\nedges: []",
    "one table": "- 1",
    "a key must be text": "[a]: 1",
    "as a list of": "edges: [requires]",
}


@pytest.mark.parametrize("cause", BAD_YAML)
def test_bad_yaml_is_one_finding_and_runs_nothing(bench, cause):
    mark = bench.root / "mark"
    bench.compiled_atom("a", graph=BAD_YAML[cause].replace("MARK", json.dumps(str(mark))))
    bench.compiled_atom("b", graph="edges: [{verb: related, target: '@t/a'}]")
    (found,) = bench.check(bench.out).findings
    assert (found.code, found.file) == ("syntax", str(bench.out / "@t/a/graph.yaml"))
    assert cause in found.message
    assert not mark.exists()


def test_a_damaged_compiled_corpus_is_reported(bench):
    for name in "abc":
        bench.atom(name)
    bench.compile()
    (bench.out / "@t/a/graph.yaml").unlink()
    (bench.out / "@t/b/atom.yaml").write_text("id: '@t/c'")
    (bench.out / "@t/c/atom.yaml").write_text("schema: swaw.async.atom/v2")
    findings = bench.check(bench.out).findings
    assert [one.code for one in findings] == ["io", "duplicate-id", "syntax"]
    assert "upgrade" in findings[2].message


def test_one_file_or_another_scope_removes_nothing(bench):
    bench.atom("a")
    one_file = bench.atom("b")
    bench.compile()
    (other := bench.root / "other").mkdir()
    (other / "a.prime").write_text("rule A { id: @u/a }")
    assert bench.compile(one_file).removed == bench.compile(other).removed == []
    assert list(bench.check(bench.out).atoms) == ["@t/a", "@t/b", "@u/a"]


def test_a_failure_undoes_exchanges_too(bench, monkeypatch):
    bench.atom("a")
    bench.compile()
    before = files(bench.out)
    bench.atom("a", "related: b")
    bench.atom("b")

    def replace(source, destination):
        if source.endswith("b"):
            raise OSError(errno.ENOSPC, "full")
        os.replace(source, destination)

    monkeypatch.setattr(compiler, "replace", replace)
    with pytest.raises(OSError, match="full"):
        bench.compile()
    assert files(bench.out) == before


DIES_AFTER_ONE_RENAME = """
import os, sys
from swaw_async.atoms import checking, compiler
sources, out, how = sys.argv[1:]
rename = getattr(compiler, how)
compiler.exchange = lambda *_: False
setattr(compiler, how, lambda *paths: (rename(*paths), os._exit(9)))
corpus = checking.open_corpus(sources)
atoms, _ = corpus.read_all()
compiler.compile_atoms(corpus, atoms, out)
"""
needs_exchange = pytest.mark.skipif(sys.platform != "linux", reason="only Linux can exchange")


@pytest.mark.parametrize("how", ["replace", pytest.param("exchange", marks=needs_exchange)])
def test_a_killed_compile_is_reported_until_it_is_repeated(bench, how):
    bench.atom("a")
    bench.atom("b")
    same = bench.atom("same")
    bench.compile()
    bench.atom("a", "related: b")
    bench.atom("b", "related: a")
    words = [sys.executable, "-c", DIES_AFTER_ONE_RENAME, bench.sources, bench.out, how]
    assert subprocess.run(words).returncode == 9
    if how == "exchange":
        assert "related" in (bench.out / "@t/a/graph.yaml").read_text()
        assert (bench.out / "@t/b/atom.yaml").exists()
    bench.compile(same)
    (found,) = bench.check(bench.out).findings
    assert (found.code, found.nodes) == ("unfinished-compile", ("@t/a", "@t/b"))
    with pytest.raises(Refusal, match="did not finish"):
        load(bench.open(bench.out), ["a"])
    assert len(load(bench.open(bench.out), ["same"]).atoms) == 1
    bench.compile()
    assert (bench.check(bench.out).findings, bench.edges(bench.out)) == ([], bench.edges())


@pytest.mark.parametrize("graph", ["requires: [a]", "edges: []\nneeds: [x]", "", "atom: a"])
def test_our_graph_file_holds_a_list_of_edges_and_nothing_else(bench, graph):
    bench.atom("a")
    bench.compile()
    (path := bench.out / "@t/a/graph.yaml").write_text(graph)
    (found,) = bench.check(bench.out).findings
    assert (found.code, found.file) == ("syntax", str(path))
    assert all(word in found.message for word in (VERBS if "[" in graph else ["edges: []"]))
    with pytest.raises(Refusal):
        load(bench.open(bench.out), ["a"])


def test_a_published_graph_file_may_have_other_keys_but_no_verb(bench):
    bench.compiled_atom("a", graph="atom: '@t/a'\nbuilt: today\nrelations: []")
    bench.compiled_atom("b", graph="relations: []\nrequires: [a]")
    assert [one.nodes for one in bench.check(bench.out).findings] == [("@t/b",)]
