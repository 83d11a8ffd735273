from swaw_async.cli.run.turns import Turns
from swaw_async.protocol.events import NodeEnded, NodeStarted, Provenance
from swaw_async.protocol.records import NodeOutput, NodeResult


def test_output_that_waits_for_an_interactive_node_is_bounded():
    turns, started = Turns({"core/ask"}), NodeStarted(0, "core/ask", 1)
    flood = [NodeOutput("core/loud", 1, bytes(1024 * 1024))] * 20
    assert turns.due([started, *flood]) == [started]
    ended = NodeEnded(1, "core/ask", NodeResult("succeeded"), Provenance())
    first, *shown, note = turns.due([ended])
    assert (first, len(shown)) == (ended, 16) and "core/loud wrote too much" in note.message
