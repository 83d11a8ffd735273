"""The scenario `dev-loop`, with a real Redis."""

import contextlib
import shutil
import socket
import subprocess
import urllib.request

import pytest

from tests.scenarios.runner import SCENARIOS
from tests.support import Project, finish, is_alive, states, wait_until

pytestmark = pytest.mark.skipif(
    not (shutil.which("redis-server") and shutil.which("redis-cli")),
    reason="there is no Redis on PATH",
)


@pytest.fixture
def shop(via, tmp_path):
    left_out = shutil.ignore_patterns(".swaw")
    shutil.copytree(SCENARIOS / "dev-loop", tmp_path / "shop", ignore=left_out)
    with contextlib.closing(Project(tmp_path / "shop", via, create=False)) as project:
        yield project


@pytest.fixture
def ports():
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        return one.getsockname()[1], two.getsockname()[1]


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def page_at(port):
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with contextlib.suppress(OSError), direct.open(f"http://127.0.0.1:{port}/") as answer:
        return answer.read().decode()
    return ""


def redis(port, *command):
    return subprocess.check_output(["redis-cli", "-p", str(port), *command], text=True)


@pytest.mark.parametrize("via", ["no-host"])
@pytest.mark.slow
def test_the_tests_get_a_migrated_database_that_is_stopped_afterwards(shop, ports):
    result = shop.swaw("test", f"db_port={ports[0]}")
    assert result.code == 0, result.out + result.err
    assert "Ran 2 tests" in result.out + result.err
    assert states(shop.record()["nodes"]) == {
        "db": "succeeded/stopped",
        "migrate": "succeeded",
        "test": "succeeded",
    }
    assert not is_open(ports[0])


@pytest.mark.parametrize("via", ["no-host", pytest.param("host", marks=pytest.mark.slow)])
@pytest.mark.slow
def test_an_edit_restarts_only_the_web_server_and_a_kill_leaves_nothing(shop, ports):
    db, web = ports
    watching = shop.popen("run", "web", "--watch", f"db_port={db}", f"web_port={web}")
    wait_until(lambda: page_at(web) == "In stock\n3 apples\n5 pears\n")
    facts = dict(line.split(":", 1) for line in redis(db, "INFO").splitlines() if ":" in line)
    redis(db, "HSET", "stock", "plums", "7")

    shop.write("shop.py", (shop.root / "shop.py").read_text().replace("In stock", "Today"))
    # Redis saves nothing, so the plums show that it has stayed up.
    wait_until(lambda: page_at(web) == "Today\n3 apples\n5 pears\n7 plums\n")

    watching.kill()
    finish(watching)
    wait_until(lambda: not (is_open(db) or is_open(web) or is_alive(int(facts["process_id"]))))
