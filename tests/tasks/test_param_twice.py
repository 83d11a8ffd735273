"""One parameter has one value in a call, however the values are spelt."""

import pytest


@pytest.mark.parametrize(
    "call",
    [
        "run show v=a v=b",
        "run show --param v=a --param v=b",
        "run show --param v=a v=b",
        "--param v=a --param v=b core/show",
    ],
)
def test_two_values_are_refused_and_the_same_one_twice_is_not(project, call):
    project.write("swaw.toml", 'tasks.show = { run = "true", params.v = "" }')
    project.refused(*call.split(), code="usage", says="'v' is given two values")
    assert project.call(*call.replace("v=b", "v=a").split()).code == 0
