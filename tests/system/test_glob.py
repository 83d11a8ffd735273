"""The glob walker, in its free and its confined form."""

import os
import sys
import traceback

import pytest

from swaw_async.system.glob import matching_paths, split_pattern


@pytest.fixture
def root(tmp_path):
    names = ["a.py", ".hidden.py", "[id].py", "i.py", "d/b.py", "d/.c.py", "d/e/f.txt", ".h/g.py"]
    for name in [*(f"root/{one}" for one in names), "outside/o.py"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return tmp_path / "root"


@pytest.fixture
def linked(root):
    if sys.platform == "win32":
        pytest.skip("links need a privilege")
    links = {"in": "d", "out": "../outside", "d/up": "..", "dead.py": "x", "loop": "loop"}
    for name, target in links.items():
        (root / name).symlink_to(target)
    return root


def matches(root, pattern, wanted=os.path.exists, **options):
    return sorted(set(matching_paths(str(root), split_pattern(pattern), wanted, **options)))


@pytest.mark.parametrize("confined", [False, True])
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("*.py", ["[id].py", "a.py", "i.py"]),
        ("?.py", ["a.py", "i.py"]),
        (".*", [".h", ".hidden.py"]),
        (".h/*", [".h/g.py"]),
        ("[id].py", ["[id].py", "i.py"]),
        ("./d//b.py", ["d/b.py"]),
        ("**/[bg].py", ["d/b.py"]),
        ("d/**", ["d", "d/e"]),
        ("**/**/*.txt", ["d/e/f.txt"]),
        ("a.py/*", []),
        ("absent", []),
    ],
)
def test_patterns(root, confined, pattern, expected):
    assert matches(root, pattern, confined=confined) == expected


def test_only_wanted_paths_are_given(root):
    assert matches(root, "d/*", os.path.isdir) == ["d/e"]


def test_a_directory_may_stand_for_its_content(root):
    found = matches(root, "d", os.path.isfile, beneath=lambda name: name != "e")
    assert found == ["d/.c.py", "d/b.py"]


def test_an_excluded_directory_is_not_listed_but_can_be_named(linked):
    excluded = [str(linked / "d")]
    assert matches(linked, "*/*.py", excluded=excluded) == ["out/o.py"]
    assert matches(linked, "d/e/*", excluded=excluded) == ["d/e/f.txt"]


def test_links_are_followed_but_not_round_a_loop(linked):
    assert matches(linked, "**/[abo].py") == ["a.py", "d/b.py", "in/b.py", "out/o.py"]
    assert matches(linked, "dead.py") == matches(linked, "loop/*") == []


def test_a_confined_walk_takes_only_links_that_stay_inside(linked):
    assert matches(linked, "**/[abo].py", confined=True) == ["a.py", "d/b.py"]
    assert matches(linked, "*/[bo].py", confined=True) == ["d/b.py", "in/b.py"]
    assert matches(linked, "d/up/out/o.py", confined=True) == []


def test_many_double_stars_do_not_multiply_the_work(tmp_path):
    (tmp_path / "/".join("d" * 30)).mkdir(parents=True)
    assert len(matches(tmp_path, "**/" * 30 + "d", confined=True)) == 30


def test_depth_does_not_use_the_stack(tmp_path):
    (tmp_path / "/".join("d" * 60)).mkdir(parents=True)
    depths = set()

    def note_the_depth(path):
        depths.add(len(traceback.extract_stack()))
        return True

    assert len(matches(tmp_path, "**/d", note_the_depth, confined=True)) == 60
    assert len(depths) == 1
