"""Which files the patterns of `sources` match."""

import os
import sys

import pytest

from swaw_async.home.sources.patterns import source_patterns
from swaw_async.home.sources.walk import Barred, Walk

NAMES = ["a.c", "a.h", ".env", "[id].c", "{x,y}.c", "!bang", ".git/HEAD", ".swaw/export/e"]
NAMES += ["web/.env", "web/m.js", "web/.config/c.js", "web/deps/d.js", "web/__pycache__/p"]
NAMES += ["web/dist/out.js"]
WEB = ["web/.config/c.js", "web/.env", "web/deps/d.js", "web/m.js"]
with_links = pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")


@pytest.fixture
def root(tmp_path):
    for name in NAMES:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path


def walk(root, *patterns, **options):
    barred = Barred(str(root / ".swaw"), (str(root / "web/dist"),))
    return Walk(str(root), source_patterns(patterns), barred).complete(**options)


@pytest.mark.parametrize(
    ("patterns", "expected"),
    [
        (["*.{c,h}"], ["[id].c", "a.c", "a.h", "{x,y}.c"]),
        (["{a.c,web/m.js,absent}"], ["a.c", "web/m.js"]),
        (["[id].c", "{x,y}.c", "./!bang"], ["!bang", "[id].c", "{x,y}.c"]),
        (["*env"], []),
        (["web"], WEB),
        (["web/**"], WEB),
        (["**/*.js"], ["web/.config/c.js", "web/deps/d.js", "web/m.js"]),
        (["**/*env"], [".env", "web/.env"]),
        (["**/{HEAD,e,p,out.js}"], []),
        (["web", "!web/deps"], ["web/.config/c.js", "web/.env", "web/m.js"]),
        (["!web/deps/**", "web/**/*.js"], ["web/.config/c.js", "web/m.js"]),
        (["web", "!**/*.js"], ["web/.env"]),
        (["web", "!**/*.js", "web/deps/*"], ["web/.env", "web/deps/d.js"]),
        (["a.{c,h}", "!a.h"], ["a.c"]),
        ([".git/HEAD", ".swaw/export/*", "web/dist"], [".git/HEAD", ".swaw/export/e", NAMES[-1]]),
        (["*/dist"], []),
    ],
)
def test_patterns(root, patterns, expected):
    assert sorted(walk(root, *patterns).files) == expected


def test_an_excluded_directory_is_not_entered(root):
    prefixes = [one.prefix for one in walk(root, "web", "!web/deps").directories]
    assert prefixes == ["", "web/", "web/.config/"]


@with_links
def test_links_are_followed_but_not_into_the_nodes_own_output(root):
    links = {"data": "../.swaw/export", "latest": "dist/out.js", "dead": "x", "loop": "loop"}
    for name, target in links.items():
        (root / "web" / name).symlink_to(target)
    assert sorted(walk(root, "web").files) == sorted([*WEB, "web/data/e"])


@with_links
def test_a_diamond_of_links_is_listed_once_and_its_shape_counts(tmp_path):
    for number in range(40):
        (tmp_path / f"p{number}").mkdir()
        (tmp_path / f"p{number}/index").touch()
        for name, step in (("a", 1), ("b", 2)):
            (tmp_path / f"p{number}" / name).symlink_to(f"../p{(number + step) % 40}")
    found = walk(tmp_path, ".")
    assert (len(found.files), len(found.directories)) == (40, 41)
    os.unlink(tmp_path / "p0/b")
    (tmp_path / "p0/b").symlink_to("../p3")
    assert walk(tmp_path, ".").aliases != found.aliases


def test_a_walk_can_be_stopped(root):
    def stop():
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        walk(root, ".", check=stop)


@pytest.mark.parametrize(
    ("sources", "code", "says"),
    [
        (["!web"], "missing-source", "only excludes"),
        (["src", "!src/*"], "missing-source", "apart from what `!` excludes"),
        (["src", "!"], "invalid-path", "it is empty"),
        (["{src,../x}"], "invalid-path", "{src,../x}"),
        (["{a,b}" * 30], "invalid-path", "over 1,000 patterns"),
        (["{1..999999999}"], "invalid-path", "over 1,000 patterns"),
    ],
)
def test_bad_patterns_are_refused(project, sources, code, says):
    project.write("src/a", "")
    project.sh("core/c", sources=sources)
    project.refused("core/c", code=code, says=says)
