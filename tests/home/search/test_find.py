import asyncio
import contextlib
import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from swaw_async.home.layout import Layout
from swaw_async.home.search import index as search_index
from swaw_async.home.search import refresh as search_refresh
from swaw_async.home.search.index import IndexEntry, SearchIndex, index_path
from swaw_async.home.search.ranking import CANDIDATES, rank


def node(project, node_id, text=None, name="help.md"):
    (project.map / node_id).mkdir(parents=True, exist_ok=True)
    if text is not None:
        project.write(project.map / node_id / name, text)


def search(project, *words):
    result = project.call("find", "--json", *words)
    assert result.code == 0, result.err
    return result.json


def ids(project, *words):
    return [match["id"] for match in search(project, *words)["matches"]]


@pytest.fixture
def settled(monkeypatch):
    """Trusts the times of new files, as is done for those a few seconds old."""
    monkeypatch.setattr(search_refresh, "_TICK_NS", -1)


@pytest.fixture
def huge(project, monkeypatch, settled):
    monkeypatch.setattr(search_refresh, "ORDINARY", 20)
    monkeypatch.setattr(search_refresh, "SLICE", 5)
    for number in range(60):
        node(project, f"core/g{number // 10}/n{number}", f"Widget number{number}")
    return project


def test_the_name_outranks_the_path_the_summary_and_the_text(project):
    node(project, "core/a", "Other\n\nIt can backup too.")
    node(project, "core/b", "Make a backup")
    node(project, "core/backup/c")
    node(project, "core/backup-old-things")
    expected = ["core/backup", "core/backup-old-things", "core/backup/c", "core/b", "core/a"]
    assert ids(project, "BACKUPS") == expected
    assert ids(project, "core/backup/c")[0] == "core/backup/c"


def test_lines_look_like_help_and_the_api_agrees(project):
    project.sh("core/ci/test")
    node(project, "core/ci/test", "Run the unit tests")
    assert project.swaw("find", "testing").out == "core/ci/test    # [run] Run the unit tests\n"
    found = asyncio.run(project.open().find("unit"))
    assert found.matches == [("core/ci/test", True, "Run the unit tests")]
    assert found.up_to_date


def test_beginnings_accents_and_options_among_the_words(project):
    node(project, "core/menu", "Print the Café deployment")
    assert ids(project, "cafe", "--limit", "3", "deploy") == ["core/menu"]
    assert ids(project, "hello")[0] == "core/helloworld"
    assert search(project, "core", "--limit", "1")["more"]


def test_a_noun_finds_its_verb_and_any_beginning_its_word(project):
    node(project, "core/verbs", "Deploy, configure, validate, install, execute, repeat, format")
    node(project, "core/python3", "Testing the requirements with sha256")
    nouns = "deployment configuration validations installation execution"
    for word in [*nouns.split(), "validating", "repeated", "formatting"]:
        assert ids(project, word) == ["core/verbs"], word
    for word in ("python", "sha", "testi", "requireme", "required"):
        assert ids(project, word) == ["core/python3"], word


def test_chinese_words_are_found_inside_sentences(project):
    node(project, "core/check", "Run the unit tests")
    node(project, "core/check", "运行项目的单元测试，并生成HTML报告", "help.zh.md")
    node(project, "core/other", "测量温度，试一试")
    for words in ("测试", "单元测试", "报", "html报告", "运行测试", "unit 测试"):
        assert ids(project, words) == ["core/check"], words
    assert search(project, "测试")["matches"][0]["summary"].startswith("运行")
    assert search(project, "测试", "--language", "en")["matches"][0]["summary"].startswith("Run")


def test_without_a_full_match_the_rarer_words_decide(project):
    for number in range(5):
        node(project, f"core/n{number}", "Check a file")
    node(project, "core/z", "Compress things")
    found = search(project, "how do I compress the file")
    assert (found["matches"][0]["id"], found["everyWord"]) == ("core/z", False)
    assert "have some" in project.call("find", "compress", "file").err


def test_words_are_never_syntax(project):
    node(project, "core/x", "alpha not near beta")
    node(project, "core/y", "alpha")
    assert ids(project, "alpha NOT beta") == ids(project, "NEAR(alpha beta)") == ["core/x"]
    for words in ('"alpha', "alpha*", "^alpha", "-alpha", "alpha');--", "alpha\0", "alpha\udcff"):
        assert sorted(ids(project, "--", words)) == ["core/x", "core/y"]
    assert ids(project, '"*:') == []


def test_bad_queries_are_refused(project):
    project.refused("find", code="usage", says="nothing to look for")
    project.refused("find", "x" * 2000, code="too-large")
    project.refused("find", "x", "--limit", "5000", code="usage")
    project.refused("find", "x", "--limt", code="usage", says="--limit")


@pytest.mark.parametrize("is_settled", [False, True])
def test_changes_show_in_the_very_next_query(project, request, is_settled):
    if is_settled:
        request.getfixturevalue("settled")
    assert ids(project, "apple") == []
    node(project, "core/a/b", "apple")
    os.utime(project.map / "core/a/b/help.md", (1, 1))
    assert ids(project, "apple") == ["core/a/b"]
    node(project, "core/a/b", "mango")
    assert (ids(project, "apple"), ids(project, "mango")) == ([], ["core/a/b"])
    project.sh("core/a/b")
    assert search(project, "mango")["matches"][0]["callable"]
    (project.map / "core/a").rename(project.map / "core/a-2")
    assert ids(project, "mango") == ["core/a-2/b"]
    shutil.rmtree(project.map / "core/a-2")
    assert ids(project, "mango") == []


def test_only_changed_nodes_are_read_again(project, settled, monkeypatch):
    node(project, "core/a", "apple")
    ids(project, "apple")
    node(project, "core/b", "apple")
    read = []
    original = search_refresh.read_bounded

    def note_and_read(*arguments):
        read.append(arguments)
        return original(*arguments)

    monkeypatch.setattr(search_refresh, "read_bounded", note_and_read)
    assert ids(project, "apple") == ["core/a", "core/b"]
    assert [path for path, _ in read] == [str(project.map / "core/b/help.md")]


def test_broken_nodes_do_not_stop_it_and_links_are_not_followed(project):
    node(project, "core/pear-1", b"\xff\xfe")
    node(project, "core/pear-2", "not toml", "skill.toml")
    node(project, "core/pear-3", "x" * 20_000)
    node(project, "core/Pear")
    project.write("outside/help.md", "pear")
    (project.map / "core/pear-link").symlink_to(project.root / "outside")
    node(project, "core/plain")
    (project.map / "core/plain/help.md").symlink_to(project.root / "outside/help.md")
    assert ids(project, "pear") == ["core/pear-1", "core/pear-2", "core/pear-3"]


@pytest.mark.parametrize("harm", ["garbage", "cut", "table", "version", "directory", "no-cache"])
def test_damage_only_costs_a_rebuild(project, harm):
    node(project, "core/a", "apple")
    ids(project, "apple")
    file = project.root / index_path(Layout(str(project.home)))
    if harm in ("garbage", "cut"):
        file.write_bytes(b"x" * 9000 if harm == "garbage" else file.read_bytes()[:5000])
    elif harm == "directory":
        file.unlink()
        file.mkdir()
    elif harm == "no-cache":
        shutil.rmtree(file.parent)
        file.parent.write_text("")
    else:
        with contextlib.closing(sqlite3.connect(file)) as db:
            db.execute("DROP TABLE terms" if harm == "table" else "PRAGMA user_version = 7")
    assert ids(project, "apple") == ["core/a"]
    if harm != "no-cache":
        with contextlib.closing(SearchIndex(Layout(str(project.home)))) as index:
            assert rank(index, "apple", 1).entries


def test_queries_at_once_share_one_index(project):
    for number in range(50):
        node(project, f"core/n{number}", "apple")
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda _: search(project, "apple", "-n", "99"), range(4)))
    assert {(len(one["matches"]), one["indexed"]) for one in found} == {(50, found[0]["indexed"])}


def test_a_busy_index_is_read_as_it_is(project, monkeypatch):
    monkeypatch.setattr(search_index, "_BUSY_SECONDS", 0)
    node(project, "core/a", "apple")
    ids(project, "apple")
    node(project, "core/b", "apple")
    with contextlib.closing(sqlite3.connect(index_path(Layout(str(project.home))))) as db:
        db.execute("BEGIN IMMEDIATE")
        found = search(project, "apple")
    assert (len(found["matches"]), found["upToDate"]) == (1, False)


def test_a_huge_map_is_refreshed_a_slice_at_a_time(huge):
    sizes = [search(huge, "widget")["indexed"] for _ in range(3)]
    assert sizes == [20, 25, 30]
    assert "`swaw find --refresh`" in huge.call("find", "widget").err
    for _ in range(10):
        search(huge, "widget")
    assert len(ids(huge, "widget", "-n", "99")) == 60
    node(huge, "core/g0/new", "Gadget")
    assert any(ids(huge, "gadget") for _ in range(17))


def test_a_full_refresh_and_no_match_that_is_gone(huge):
    assert search(huge, "--refresh", "number59")["upToDate"]
    shutil.rmtree(huge.map / "core/g5/n59")
    node(huge, "core/g5/n58", "Quite different")
    assert ids(huge, "number59") == ids(huge, "number58") == []


def test_the_best_match_comes_first_beyond_the_cap():
    def entry(node_id, summary, body=""):
        return IndexEntry(node_id, "", True, summary, None, None, summary, body)

    rivals = range(CANDIDATES * 2)
    with contextlib.closing(SearchIndex(None)) as index:
        index.update([entry(f"core/a{n}", "Other", "deploy site 部署") for n in rivals])
        index.update([entry(f"core/deploy-{n}", "Other") for n in rivals])
        index.update([entry("core/z/z/deploy", "Long " * 30), entry("core/z/z/z", "部署 site")])
        assert rank(index, "deploy", 1).entries[0].id == "core/z/z/deploy"
        assert rank(index, "部署", 1).entries[0].id == "core/z/z/z"
        assert rank(index, "部署 site unheard", 1).entries[0].id == "core/z/z/z"
