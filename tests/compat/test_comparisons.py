"""The comparisons with a release let additions pass, and name everything else."""

import pytest

from tests.compat.fields import Fields, changed_values, lost_fields
from tests.compat.mcp_tools import lost_parameters
from tests.compat.python_api import broken_names


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"nodes": {"other": {"code": 1.5, "more": 1}}, "error": "text", "more": []}, []),
        ({"nodes": {"a": {"exit": 1}}, "error": None}, ["run: .nodes.*.code is gone"]),
        ({"nodes": {"a": {"code": 1}}}, ["run: .error is gone"]),
        (
            {"nodes": {"a": {"code": "1"}}, "error": None},
            ["run: .nodes.*.code was number, and is string"],
        ),
    ],
)
def test_fields(document, expected):
    was, now = Fields(), Fields()
    was.add("run", {"nodes": {"a": {"code": 1}}, "error": None})
    now.add("run", document)
    assert lost_fields(was.to_json(), now.to_json()) == expected


def test_values():
    was, now = {"a": [{"b": 1}], "c": 2}, {"a": [{"b": 3, "new": 4}]}
    assert list(changed_values(was, now)) == [".a[0].b was 1, and is 3", ".c is gone"]


@pytest.mark.parametrize(
    ("signature", "expected"),
    [
        ("(a=0, b=1, c=2, d=3, *more, e=4, **options)", None),
        ("(a, b=1, *, d=2, **options)", "the parameter c is gone"),
        ("(a, b=2, *, c=2, **options)", "b no longer has the default 1"),
        ("(a, *, b=1, c=2, **options)", "b is no longer argument 2"),
        ("(a, /, b=1, *, c=2, **options)", "a can no longer be given by name"),
        ("(a, b=1, *, c=2, d, **options)", "the new parameter d has no default"),
        ("(a, b=1, *, c=2)", "the ** parameter is gone"),
    ],
)
def test_signatures(signature, expected):
    found = broken_names({"f": "(a, b=1, *, c=2, **options)"}, {"f": signature, "new": "()"})
    assert list(found) == ([f"f: {expected}"] if expected else [])


@pytest.mark.parametrize(
    ("parameters", "expected"),
    [
        ({"a": {"accepts": ["string"], "default": "x"}, "b": {"accepts": [], "default": 1}}, []),
        ({"a": {"accepts": ["string y"], "default": "x"}}, ["t: a no longer accepts string x"]),
        ({"a": {"accepts": ["string x"]}}, ["t: a no longer has the default 'x'"]),
        ({"b": {"accepts": []}}, ["t: a is gone", "t: the new parameter b has no default"]),
    ],
)
def test_tool_parameters(parameters, expected):
    was = {"t": {"a": {"accepts": ["string x"], "default": "x"}}}
    assert list(lost_parameters(was, {"t": parameters})) == expected
