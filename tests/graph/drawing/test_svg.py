"""The SVG picture, and the layout behind it."""

import itertools
import random
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from swaw_async import Refusal
from swaw_async.graph.drawing.blocks import CELL, cells
from swaw_async.graph.drawing.layers import count_crossings, neighbours, order_layers
from swaw_async.graph.drawing.layout import MOST_BOXES, lay_out
from swaw_async.graph.drawing.picture import STROKES, Arrow, Box, Picture
from swaw_async.graph.drawing.svg import to_svg
from tests.support import REPOSITORY

WORKFLOWS = REPOSITORY.parent / "shared/data/workflows"


def picture(ids, pairs=()):
    return Picture("title", [Box(one) for one in ids], [Arrow(*p, "requires") for p in pairs])


def steps(count):
    return [f"core/ci/step-{number}" for number in range(count)]


def texts(svg, tag="text"):
    return [element.text for element in ElementTree.fromstring(svg).iterfind(f".//{{*}}{tag}")]


def corners(path):
    """The ends of a wire's pieces."""
    x = y = 0
    for command, numbers in re.findall(r"([A-Za-z])([-\d ]+)", path):
        values = [int(number) for number in numbers.split()]
        if command in "HV":
            x, y = (values[0], y) if command == "H" else (x, values[0])
        else:
            x, y = values[-2:] if command.isupper() else (x + values[-2], y + values[-1])
        yield x, y


def check(shown, **options):
    """Each box once and clear of the others; each arrow once, between its ends, through no box."""
    drawing = lay_out(shown, **options)
    tiles = {tile.id: tile for tile in drawing.tiles}
    assert sorted(tile.id for tile in drawing.tiles) == sorted(box.id for box in shown.boxes)
    for tile in tiles.values():
        assert 0 <= tile.x <= drawing.width - tile.width
        assert 0 <= tile.y <= drawing.height - tile.height
        assert all(cells(line) * CELL < tile.width for line in tile.lines)
    for a, b in itertools.combinations(tiles.values(), 2):
        assert not (-b.width < b.x - a.x < a.width and -b.height < b.y - a.y < a.height)
    drawn = [(a, b, w.kind) for w in drawing.wires for a in w.sources for b in w.targets]
    assert sorted(drawn) == sorted(set(shown.arrows))
    for wire in drawing.wires:
        points = list(corners(wire.path))
        ends = (wire.targets, wire.sources) if wire.points_back else (wire.sources, wire.targets)
        for ids, (x, y) in zip(ends, (points[0], points[-1]), strict=True):
            own = [tiles[one] for one in ids]
            assert min(t.x for t in own) - 8 <= x <= max(t.x + t.width for t in own) + 16
            assert min(t.y for t in own) - 8 <= y <= max(t.y + t.height for t in own) + 8
        for (x1, y1), (x2, y2) in itertools.pairwise(points):
            (left, right), (top, bottom) = sorted((x1, x2)), sorted((y1, y2))
            assert not any(
                left < t.x + t.width and t.x < right and top < t.y + t.height and t.y < bottom
                for t in drawing.tiles
            )
    return drawing


@settings(max_examples=100)
@given(
    st.lists(st.tuples(st.integers(0, 15), st.integers(0, 15), st.sampled_from([*STROKES][:3]))),
    st.sampled_from([300, 1800]),
)
def test_any_graph_is_drawn_truly_loops_included(links, band_width):
    ids = steps(16)
    arrows = [Arrow(ids[a], ids[b], kind) for a, b, kind in links]
    check(Picture("title", [Box(one) for one in ids], arrows), band_width=band_width)


@pytest.mark.parametrize("name", ["1000genome", "epigenomics", "montage", "viralrecon"])
def test_real_workflows(name):
    if not WORKFLOWS.exists():
        pytest.skip("the recorded workflows are absent")
    rows = [line.split("\t") for line in (WORKFLOWS / f"{name}.tsv").read_text().splitlines()[1:]]
    ids = {row[0]: f"{row[3]}-{row[0]}" for row in rows}
    pairs = [(ids[one], ids[row[0]]) for row in rows for one in re.findall(r"\d+", row[2])]
    drawing = check(picture(ids.values(), pairs))
    assert not any(wire.points_back for wire in drawing.wires)
    assert len({tile.lines for tile in drawing.tiles}) == len(ids)


def test_a_long_chain_wraps_and_a_wide_layer_becomes_a_grid():
    ids = steps(200)
    fan = [(ids[0], one) for one in ids[1:-1]] + [(one, ids[-1]) for one in ids[1:-1]]
    for pairs in (itertools.pairwise(ids), fan, []):
        drawing = check(picture(ids, pairs))
        assert max(drawing.width, drawing.height) < 2000


def test_a_shuffled_tree_is_untangled():
    chance = random.Random(1)
    names = chance.sample(range(121), 121)
    links = [(names[(child - 1) // 3], names[child]) for child in range(1, 121)]
    layer = [0] * 121
    for parent, child in links:
        layer[child] = layer[parent] + 1
    before, after = neighbours(121, chance.sample(links, len(links)))
    unsorted = [[one for one in range(121) if layer[one] == at] for at in range(5)]
    assert count_crossings(unsorted, after) > 500
    assert count_crossings(order_layers(layer, before, after), after) == 0


def test_labels_stay_text():
    ids = [
        "<script>alert(1)</script>",
        "a&b]]>",
        "发布之前必须通过全部测试" * 9,
        "x\0\ud800\uffff\n",
        "e" * 999,
    ]
    shown = Picture(
        "</title><script>", [Box(one, "<b>") for one in ids], [Arrow(*ids[:2], "related")]
    )
    check(shown)
    svg = to_svg(shown).encode()
    tags = {element.tag.partition("}")[2] for element in ElementTree.fromstring(svg).iter()}
    assert tags == {"svg", "title", "style", "marker", "path", "rect", "g", "text"}
    assert {*ids[:2], "<b>", "</title><script>", r"x\x00\ud800\uffff\n"} <= set(texts(svg))
    assert {ids[2], ids[4]} <= set(texts(svg, "title"))


def test_the_limit_is_drawn_without_recursion_and_more_is_refused():
    ids = steps(MOST_BOXES)
    ring = picture(ids, itertools.pairwise([*ids, ids[0]]))
    assert sum(wire.points_back for wire in lay_out(ring).wires) == 1
    with pytest.raises(Refusal, match=r"10,000 nodes.*--format dot"):
        to_svg(picture(steps(10_000)))
    nested = [*itertools.pairwise(ids), *((ids[at], ids[-1 - at]) for at in range(900))]
    with pytest.raises(Refusal, match="cross many layers"):
        to_svg(picture(ids, nested))


@pytest.mark.slow
def test_a_plan_has_a_legend_and_the_same_bytes_every_time(project):
    project.sh("core/ci/build", order="parent-success")
    project.sh("core/ci/build/sign")
    for name in "abcde":
        project.sh(f"core/ci/{name}", requires=["../build"])
    first, second = (
        project.swaw("core/ci/.plan", "--format", "svg", env={"PYTHONHASHSEED": seed}).stdout
        for seed in "12"
    )
    assert first == second
    assert {"build/sign", "e", "requires", "structure"} <= set(texts(first))
    assert "enhances" not in texts(first)


def test_atoms_are_drawn_too(project):
    result = project.call(
        "atoms", "graph", REPOSITORY / "scenarios/corpus/sources", "--format", "svg"
    )
    assert {"requires", "rule"} <= set(texts(result.stdout))
    assert "0 nodes" in texts(to_svg(picture([])))
