"""The glob walker for spaces."""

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


def matches(root, pattern, wanted=os.path.exists):
    return sorted(set(matching_paths(str(root), split_pattern(pattern), wanted)))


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
def test_patterns(root, pattern, expected):
    assert matches(root, pattern) == expected


def test_only_wanted_paths_are_given(root):
    assert matches(root, "d/*", os.path.isdir) == ["d/e"]


def test_a_walk_takes_only_links_that_stay_inside(linked):
    assert matches(linked, "**/[abo].py") == ["a.py", "d/b.py"]
    assert matches(linked, "*/[bo].py") == ["d/b.py", "in/b.py"]
    assert matches(linked, "d/up/out/o.py") == []


def test_many_double_stars_do_not_multiply_the_work(tmp_path):
    (tmp_path / "/".join("d" * 30)).mkdir(parents=True)
    assert len(matches(tmp_path, "**/" * 30 + "d")) == 30


def test_depth_does_not_use_the_stack(tmp_path):
    (tmp_path / "/".join("d" * 60)).mkdir(parents=True)
    depths = set()

    def note_the_depth(path):
        depths.add(len(traceback.extract_stack()))
        return True

    assert len(matches(tmp_path, "**/d", note_the_depth)) == 60
    assert len(depths) == 1
