"""The host pointer, and pinning."""

import shutil
from pathlib import Path

import pytest

import swaw_async
from swaw_async.api import pinning
from swaw_async.home.layout import Layout
from swaw_async.protocol.errors import Refusal
from tests.host.hosted import posix_only
from tests.support import REPOSITORY


def point(project, content):
    return project.write(Path(pinning.pointer_path(Layout(str(project.home)))), content)


def choose(project, searched=False):
    return pinning.choose(Layout(str(project.home)), searched=searched)


def publish_host(project, version="1.2.3", name="swaw-async-host"):
    return project.publish("#!/bin/sh\n", "swaw/core/host", version, name)


@pytest.mark.slow
def test_a_pin_serves_its_own_code_until_it_is_removed(cold):
    package = cold.root / "checkout" / "swaw_async"
    shutil.copytree(REPOSITORY / "swaw_async", package)
    cold.env |= {"PYTHONPATH": str(package.parent), "SWAW_HOME": str(cold.home)}
    assert cold.swaw("host", "pin", "--json").json["pinned"] == swaw_async.__version__
    (file,) = (cold.home / "admin" / "host").iterdir()
    assert file.read_bytes() == f"{swaw_async.__version__}\n".encode()
    source = package / "cli" / "commands" / "runs.py"
    source.write_text(source.read_text().replace("No Runs yet.", "Upgraded."))

    assert cold.swaw("runs", "list").err == "No Runs yet.\n"
    assert cold.status()["pinned"] == swaw_async.__version__
    shutil.rmtree(cold.home / "admin" / "modules" / "swaw" / "templates")
    assert cold.swaw("core/helloworld").out.strip() == "Hello, World!"
    assert cold.call("runs", "prune", "--keep", "0").code == 0

    assert cold.command("unpin").code == 0
    assert not file.exists()
    assert cold.swaw("runs", "list").err == "Upgraded.\n"


@pytest.mark.slow
def test_the_status_points_out_a_pin_of_another_version(cold, monkeypatch):
    cold.env["SWAW_HOME"] = str(cold.home)
    assert cold.command("pin").code == 0
    assert cold.command("start", "--json").json["note"] is None
    monkeypatch.setattr("swaw_async.host.command.__version__", "9.0.0")
    assert "swaw 9.0.0 is installed; `swaw host pin`" in cold.command("status").out


def test_pinning_again_is_harmless_but_other_code_is_refused(project, tmp_path):
    layout = Layout(str(project.home))
    first = pinning.pin(layout)
    assert pinning.pin(layout) == first == choose(project).release
    shutil.rmtree(first.directory)
    publish_host(project, swaw_async.__version__)
    with pytest.raises(Refusal, match="other code is already pinned"):
        pinning.pin(layout)


def test_the_pointer_selects_one_exact_version(project):
    assert choose(project) == (None, None)
    publish_host(project)
    publish_host(project, "1.2.4")
    for content in ("1.2.3\n", "1.2.3\r\n"):
        point(project, content)
        assert str(choose(project).release) == "swaw/core/host 1.2.3"
    wrong = ["", "1.2.3", "1.*\n", " 1.2.3\n", "1.2.3\n\n", "01.2.3\n", "\ufeff1.2.3\n", b"\xff\n"]
    for content in (*wrong, "9.9.9\n", "../../../acme/tools/tool\n", "1.2.3" + "\n" * 124):
        point(project, content)
        with pytest.raises(Refusal, match="swaw host unpin") as refused:
            choose(project)
        assert refused.value.code == "host-pointer"


def test_only_the_fixed_executable_is_followed(project):
    publish_host(project, "1.0.0", "other")
    point(project, "1.0.0\n")
    with pytest.raises(Refusal, match="not swaw-async-host"):
        choose(project)
    publish_host(project, "2.0.0", "swaw-harness-core.exe")
    point(project, "2.0.0\n")
    assert choose(project).release is None
    assert "Swaw Harness's own" in choose(project).note


@posix_only
def test_a_linked_pointer_is_refused(project):
    publish_host(project)
    file = point(project, "1.2.3\n")
    file.symlink_to(file.rename(project.root / "pointer"))
    with pytest.raises(Refusal, match="regular file"):
        choose(project)


def test_a_damaged_pin_is_refused_and_a_searched_one_is_not_followed(cold):
    executable = publish_host(cold) / "swaw-async-host"
    sound = executable.read_bytes()
    executable.write_bytes(b"#!/bin/ls\n")
    point(cold, "1.2.3\n")
    result = cold.swaw("--home", cold.home, "--json", "core/helloworld")
    assert (result.code, result.json["error"]["code"]) == (1, "host-pointer")
    assert ("sha256" in result.err, cold.run_ids()) == (True, [])

    assert cold.swaw("core/helloworld").code == 0
    assert cold.status()["pinned"] is None
    assert "searching upward" in cold.command("status").out
    executable.write_bytes(sound)
    assert "run `swaw host stop`" in cold.command("status", "--home", cold.home).out
