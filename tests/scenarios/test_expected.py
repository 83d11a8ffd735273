import contextlib
import socket

import pytest

from tests.scenarios.runner import NAMES, copy_scenario, run_step, steps_of


def case(via, name):
    """By default only one scenario runs, without the host and with it."""
    return pytest.param(via, name, marks=() if name == "flaky" else pytest.mark.slow)


@pytest.mark.parametrize(
    ("via", "name"), [case(via, name) for via in ("no-host", "host") for name in NAMES]
)
@pytest.mark.slow
def test_a_scenario_gives_its_expected_outcome(name, via, tmp_path):
    with contextlib.closing(copy_scenario(name, tmp_path / name, via)) as project:
        for step in steps_of(project):
            run_step(project, step)
            for port in project.runs.glob("*/core/db/up/port"):
                with pytest.raises(ConnectionRefusedError):
                    socket.create_connection(("127.0.0.1", int(port.read_text())))
                port.unlink()
