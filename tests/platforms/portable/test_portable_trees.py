from tests.platforms.portable.programs import node
from tests.support import states

MARK = "note('order', os.environ['SWAW_NODE'].rpartition('/')[2])\n"


def test_the_tree_modes_differ_in_what_a_failure_blocks(either):
    node(either, "core/ci", "sys.exit(4)")
    node(either, "core/ci/child")
    either.flow("core/ci", order="parent-success")
    for call, method, child in (
        (either.call, ".tree", "blocked"),
        (either.call, ".tree.parent-success", "blocked"),
        (either.swaw, ".tree.no-structure", "succeeded"),
    ):
        result = call(f"core/ci/{method}", "--json")
        assert result.code == 1
        assert states(result.json["nodes"]) == {"ci": "failed/exit", "child": child}


def test_a_failure_blocks_only_its_descendants_and_resume_finishes_them(either):
    node(either, "core/ci/base", MARK)
    node(either, "core/ci/flaky", MARK + "sys.exit(not has('fixed'))", requires=["../base"])
    node(either, "core/ci/last", MARK, requires=["../flaky"])
    node(either, "core/ci/aside")
    assert states(either.tree("core/ci/.tree")) == {
        "aside": "succeeded",
        "base": "succeeded",
        "flaky": "failed/exit",
        "last": "blocked",
    }
    either.write("fixed", "")
    assert either.swaw("runs", "resume", "last").code == 0
    assert either.lines("order") == ["base", "flaky", "flaky", "last"]
    assert either.call("runs", "prune", "--keep", "1").code == 0
    assert len(either.run_ids()) == 1


def test_artifacts_are_passed_exported_and_cached(either):
    make = """
os.makedirs("site/deep")
open("site/deep/page", "wb").write(open(os.environ["P"] + "/src/a.txt", "rb").read())
"""
    outputs = {"site": {"path": "site", "export": "web/site"}}
    node(either, "core/ci/make", MARK + make, outputs=outputs, sources=["src/*.txt"], cache=True)
    use = "note('got', open(os.environ['SWAW_INPUT_SITE'] + '/deep/page').read())"
    node(either, "core/ci/use", use, inputs={"site": {"from": "../make", "output": "site"}})
    for text, state in (("one", "succeeded"), ("one", "succeeded/cached"), ("two", "succeeded")):
        either.write("src/a.txt", text)
        result = (either.swaw if "cached" in state else either.call)("core/ci/.tree", "--json")
        assert states(result.json["nodes"]) == {"make": state, "use": "succeeded"}, result.err
        assert (either.home / "admin/export/web/site/deep/page").read_text() == text
    assert either.lines("order") == ["make", "make"]
    assert either.lines("got") == ["one", "one", "two"]
