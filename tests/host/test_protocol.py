"""A real host, and clients that know only the protocol table."""

import json
import os
import socket
import subprocess
import sys
import tempfile

import pytest

from tests.host.hosted import posix_only
from tests.support import is_alive, wait_until
from tests.support.table_client import Client, frame, request_payload


def test_a_node_gives_its_run_id_then_its_output_then_its_code(warm):
    code = "import sys; print(ascii(sys.argv[1:]), end=''); sys.stderr.write('e'); sys.exit(7)"
    warm.python("core/plain/node", code)
    with Client(warm.endpoint) as client:
        client.request(warm.home / "admin", "core/plain/node", "", "好", "--help")
        kind, run_id = client.next_frame()
        assert (kind, len(run_id)) == (6, 32)
        assert warm.record(run_id.decode())["runId"] == run_id.decode()
        answer = client.answer()
    assert answer.of(2) == ascii(["", "好", "--help"]).encode()
    assert (answer.of(3), answer.code, set(answer.kinds)) == (b"e", 7, {2, 3, 4})


def test_every_method_answers_in_the_seven_kinds(warm):
    warm.python("core/methods/a", "print('from a')")
    warm.python("core/methods/b", "print('from b')", requires=["../a"])
    for method in (".tree", ".tree.parent-success", ".tree.no-structure"):
        answer = warm.plain(f"core/methods/{method}")
        assert (answer.kinds[0], answer.code) == (6, 0)
        assert 0 < answer.of(2).index(b"from a") < answer.of(2).index(b"from b")
    plan = json.loads(warm.plain("core/methods/.plan", "--json").of(2, 7))
    assert [node["id"] for node in plan["nodes"]][-2:] == ["core/methods/a", "core/methods/b"]
    help = warm.plain("core/methods/.help", "2")
    assert (help.kinds, help.code) == ([7, 4], 0)
    assert help.of(7) == warm.call("core/methods/.help", "2").stdout


def test_long_text_is_cut_between_characters(warm):
    for number in range(560):
        warm.write(f".swaw/admin/map/long/n{number}/help.md", "好" * 170)
    answer = warm.plain("long/.help")
    texts = [payload.decode() for kind, payload in answer.frames if kind == 7]
    assert len(texts) == 2
    assert "".join(texts) == warm.call("long/.help").out


def test_modules_get_the_hosts_environment_which_holds_only_basics(warm):
    warm.python("core/plain/env", "import json, os; print(json.dumps(dict(os.environ)))")
    environment = json.loads(warm.plain("core/plain/env").of(2))
    assert environment["PATH"] == warm.env["PATH"]
    assert not {"X", "FIRST_CALLERS_SECRET", "P"} & set(environment)


def test_refusals_are_an_error_frame_and_result_1(warm, tmp_path):
    before = warm.run_ids()
    assert warm.plain("core/nowhere").is_error("core/nowhere")
    assert warm.plain("core/helloworld", user="alice").is_error("alice")
    assert warm.plain("init").is_error("no target")
    assert warm.plain("--home=/x", "core/helloworld").is_error("no target")
    assert warm.plain("core/helloworld/.tree", "--home", str(tmp_path)).is_error("--home")
    assert warm.plain("core/helloworld", "a\0b").is_error("NUL")
    with Client(warm.endpoint) as client:
        client.request(tmp_path, "core/helloworld")
        assert client.answer().is_error("this host serves")
    assert warm.run_ids() == before


@posix_only
def test_broken_and_silent_connections_end_while_a_call_goes_on(warm):
    sound = request_payload("admin", warm.home / "admin", ["core/helloworld"])
    warm.gate("core/plain/gated", "echo done")
    running = warm.popen("core/plain/gated")
    warm.wait_for("started")
    for raw, cause in (
        (b"GET / HTTP/1.1\r\n", "SWAH"),
        (frame(1, sound, version=2), "version 3"),
        (frame(1, length=0xFFFF_FFFF), "256 KiB"),
        (frame(2, b"x"), "kind 2"),
        (frame(1, sound + b"\0"), "trailing"),
        (frame(1, sound[:-2]), "cut short"),
        (frame(1, sound)[:-2], "inside a frame"),
        (frame(257, b"1\0junk"), "malformed"),
    ):
        with Client(warm.endpoint) as client:
            client.send(raw)
            client.socket.shutdown(socket.SHUT_WR)
            assert client.answer().is_error(cause)
            assert client.is_closed()
    assert warm.plain("core/helloworld").of(2) == b"Hello, World!\n"
    for client in (warm.silent, warm.stalled):
        assert client.answer().is_error("10 s")
        assert client.is_closed()
    warm.open_gate()
    assert running.communicate()[0] == b"done\n"


@posix_only
def test_a_half_closed_client_is_served_and_a_closed_one_cancels(warm):
    with Client(warm.endpoint) as client:
        client.request(warm.home / "admin", "core/helloworld")
        client.socket.shutdown(socket.SHUT_WR)
        assert client.answer().of(2) == b"Hello, World!\n"
    warm.sh("core/plain/sleeps", "echo $$; exec sleep 300")
    with Client(warm.endpoint) as client:
        client.request(warm.home / "admin", "core/plain/sleeps")
        run_id, pid = client.next_frame()[1].decode(), int(client.next_frame()[1])
    wait_until(lambda: not is_alive(pid))
    wait_until(lambda: "interrupted" in json.dumps(warm.record(run_id)["result"]))


AS_NOBODY = """
import os, socket, sys
os.setuid(65534)
connection = socket.socket(socket.AF_UNIX)
try:
    connection.connect(sys.argv[1])
    connection.sendall(bytes.fromhex(sys.argv[2]))
    print("answered" if connection.recv(1) else "closed")
except PermissionError:
    print("denied")
except ConnectionError:
    print("closed")
"""


@pytest.mark.skipif(sys.platform != "linux" or os.geteuid() != 0, reason="needs to change user")
def test_another_os_user_cannot_connect(warm):
    request = frame(1, request_payload("admin", warm.home / "admin", ["core/.help"]))

    def try_as_nobody(path):
        return subprocess.check_output([sys.executable, "-c", AS_NOBODY, path, request.hex()])

    assert try_as_nobody(warm.endpoint) == b"denied\n"
    # With the files' modes out of the way, the check of the peer's uid is what is left.
    with tempfile.TemporaryDirectory(dir="/tmp") as public:
        os.chmod(public, 0o755)
        os.link(warm.endpoint, link := os.path.join(public, "link"))
        os.chmod(link, 0o666)
        try:
            assert try_as_nobody(link) == b"closed\n"
        finally:
            os.chmod(link, 0o600)
