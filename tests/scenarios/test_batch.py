import contextlib

import pytest

from tests.scenarios.runner import copy_scenario, set_up_the_batch
from tests.support import states


@pytest.mark.slow
def test_one_changed_file_of_500_redoes_only_its_branch(tmp_path):
    with contextlib.closing(copy_scenario("batch", tmp_path / "batch")) as project:
        readme = (project.root / "README.md").read_text()
        report = project.home / "admin/export/rainfall.txt"
        set_up_the_batch(project)
        assert project.call("check", "--json").json["findings"] == []

        assert list(states(project.tree("core/rainfall/.tree")).values()) == ["succeeded"] * 502
        rows = [row for file in project.root.glob("readings/*") for row in project.lines(file)[1:]]
        total = sum(int(row.split(",")[1]) for row in rows)
        assert report.read_text().startswith(f"500 stations, {total} mm")
        assert report.read_text() in readme

        with open(project.root / "readings/station-042.csv", "a") as file:
            file.write("31,900\n")
        second = states(project.tree("core/rainfall/.tree"))
        redone = {name for name, state in second.items() if state != "succeeded/cached"}
        assert redone == {"station-042.csv", "merge", "report"}
        assert report.read_text().startswith(f"500 stations, {total + 900} mm")
        assert report.read_text() in readme
