"""A figure for a warm host counts only if a warm host gave it."""

import pytest

from benchmarks.graphs import layered
from benchmarks.projects import Project
from benchmarks.timing import Invalid
from tests.host.hosted import posix_only


@posix_only
@pytest.mark.slow
def test_a_row_that_the_host_did_not_serve_is_invalid(tmp_path):
    project = Project(tmp_path, layered(2, layers=1))
    with pytest.raises(Invalid, match="did not serve"), project.host():
        pass
