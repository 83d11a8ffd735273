"""Every released JSON field, route, tool and Python name is still there."""

import contextlib

import pytest

from tests.compat.command_fields import host_fields, printed_fields, stored_fields
from tests.compat.fields import lost_fields
from tests.compat.mcp_tools import lost_parameters, mcp_surface
from tests.compat.python_api import broken_names, describe_api
from tests.compat.route_fields import route_fields
from tests.compat.sample import write_sample
from tests.support import Project


def assert_none(losses):
    lines = "\n".join(losses)
    assert not lines, f"a release promised what is now broken:\n{lines}"


@pytest.mark.slow
def test_commands_print_their_released_fields(release, uncached):
    assert_none(lost_fields(release.read("command-fields.json"), printed_fields(uncached)))


@pytest.mark.slow
def test_host_commands_print_their_released_fields(release, uncached):
    assert_none(lost_fields(release.read("host-fields.json"), host_fields(uncached)))


@pytest.mark.slow
def test_new_records_and_events_have_the_released_fields(release, tmp_path, same_platform):
    with contextlib.closing(Project(tmp_path, create=False)) as project:
        write_sample(project)
        assert_none(lost_fields(release.read("stored-fields.json"), stored_fields(project)))


@pytest.mark.slow
def test_routes_take_and_give_their_released_fields(release, uncached):
    assert_none(lost_fields(release.read("route-fields.json"), route_fields(uncached)))


@pytest.mark.slow
def test_mcp_tools_keep_their_released_parameters_and_fields(release, uncached):
    was, now = release.read("mcp-tools.json"), mcp_surface(uncached)
    assert_none(lost_parameters(was["parameters"], now["parameters"]))
    assert_none(lost_fields(was["results"], now["results"]))


def test_the_python_api_keeps_its_released_signatures(release, uncached):
    assert_none(broken_names(release.read("python-api.json"), describe_api(uncached)))
