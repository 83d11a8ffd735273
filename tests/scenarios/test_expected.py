import contextlib
import socket

import pytest

from tests.scenarios.runner import NAMES, copy_scenario, run_step, steps_of

LONG = ("database", "release")


def case(via, name):
    """By default, each short scenario runs without the host, and one of them also with it."""
    is_quick = name == "flaky" if via == "host" else name not in LONG
    return pytest.param(via, name, marks=() if is_quick else pytest.mark.slow)


@pytest.mark.parametrize(
    ("via", "name"), [case(via, name) for via in ("no-host", "host") for name in NAMES]
)
def test_a_scenario_gives_its_expected_outcome(name, via, tmp_path):
    with contextlib.closing(copy_scenario(name, tmp_path / name, via)) as project:
        for step in steps_of(project):
            run_step(project, step)
            for port in project.runs.glob("*/core/db/up/port"):
                with pytest.raises(ConnectionRefusedError):
                    socket.create_connection(("127.0.0.1", int(port.read_text())))
                port.unlink()
