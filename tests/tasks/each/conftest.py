import pytest


@pytest.fixture
def run(clone):
    """Runs tasks, and gives `state` or `state/reason` for each node, by its name."""

    def call(*words, code=0):
        words = words if words[0] == "runs" else ("run", *words)
        result = clone.call(*words, "--json")
        assert result.code == code and "nodes" in result.json, result.err
        return {
            node_id.removeprefix("core/"): "/".join(filter(None, (node["state"], node["reason"])))
            for node_id, node in result.json["nodes"].items()
        }

    return call


@pytest.fixture
def values(clone):
    """The values of each callable in the plan of a call, by its name."""

    def call(*words):
        result = clone.call("run", *words, "-n", "--json")
        assert result.code == 0, result.err
        callables = (node for node in result.json["nodes"] if node["callable"])
        return {node["id"].removeprefix("core/"): node.get("params") for node in callables}

    return call
