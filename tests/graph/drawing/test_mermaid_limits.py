import pytest

from swaw_async.graph.drawing.mermaid_limits import mermaid_warnings
from swaw_async.graph.drawing.picture import STROKES, Arrow, Box, Picture
from swaw_async.graph.drawing.render import to_mermaid


@pytest.mark.parametrize(("letter", "units"), [("a", 1), ("中", 1), ("\U00020000", 2)])
def test_the_text_is_measured_as_javascript_does(letter, units):
    def warnings(label):
        return mermaid_warnings(to_mermaid(Picture("", [Box(label, "")], [])))

    room = 50_000 - len('flowchart LR\n  n0[""]\n')
    fitting = letter * (room // units) + "a" * (room % units)
    assert warnings(fitting) == []
    (warning,) = warnings(fitting + "a")
    assert "50,001 characters" in warning.message
    assert "maxEdges" not in warning.message


def test_edges_of_every_kind_count_and_labels_do_not():
    boxes = [Box("a", "\n  n0 --> n1"), Box("b", "")]
    arrows = [Arrow("a", "b", kind) for kind in STROKES] * 501
    assert mermaid_warnings(to_mermaid(Picture("", boxes, arrows[:500]))) == []
    (warning,) = mermaid_warnings(to_mermaid(Picture("", boxes, arrows[:501])))
    assert "501 edges" in warning.message
    assert "maxTextSize" not in warning.message


@pytest.mark.parametrize("words", [("core/t/.plan",), ("atoms", "graph", "a.prime")])
def test_the_warning_goes_to_stderr_and_changes_nothing_else(project, monkeypatch, words):
    project.sh("core/t/a")
    project.sh("core/t/b", requires="../a")
    project.write("a.prime", "rule A { id: @t/a related: b } rule B { id: @t/b }")
    within = project.call(*words, "--format", "mermaid")
    monkeypatch.setattr("swaw_async.graph.drawing.mermaid_limits._MAX_EDGES", 0)
    beyond = project.call(*words, "--format", "mermaid")
    assert (within.code, beyond.code, within.err, within.out) == (0, 0, "", beyond.out)
    assert beyond.err.startswith("[WARNING] this diagram has 1 edge")
    assert "--format dot" in beyond.err
    assert project.call(*words, "--format", "dot").err == ""
    assert project.call(*words, "--format", "mermaid", "--json").err == ""
