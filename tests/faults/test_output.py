"""Output that is huge, odd or secret, and readers that are slow or gone."""

import collections
import contextlib
import fcntl
import hashlib
import os
import signal
import struct
import termios

import pytest

from tests.support import Project, finish, growing_limits, is_alive, wait_until


def test_flooded_lines_stay_whole_and_labelled(either):
    flood = """
import os
name = os.environ["SWAW_NODE"][-1].encode()
data = b"".join(name * (n % 300) + b".\\n" for n in range(3000))
for at in range(0, len(data), 997):
    os.write(1, data[at : at + 997])
    os.write(2, data[at : at + 997])
"""
    for name in "abcdefgh":
        either.python(f"core/t/{name}", flood)
    result = either.swaw("core/t/.tree", "-j", "8", stderr=-2)
    shown = collections.Counter(
        line for line in result.out.splitlines() if line.startswith("[core")
    )
    assert shown == {f"[core/t/{name}] {name * n}.": 20 for name in "abcdefgh" for n in range(300)}


@pytest.mark.slow
def test_a_gibibyte_without_a_newline_takes_little_memory(either):
    peak = 'grep VmHWM "/proc/$PPID/status" >&2'
    either.sh("core/t", f"head -c {1024**3} /dev/zero; {peak}")
    with open(os.devnull, "wb") as nowhere:
        result = either.swaw("core/t/.tree", stdout=nowhere)
    (log,) = either.runs.glob("*/_logs/*.stdout")
    assert log.stat().st_size == 1024**3
    log.unlink()
    assert int(result.err.partition("VmHWM:")[2].split()[0]) < 150 * 1024


@pytest.mark.slow
def test_bytes_that_are_not_utf_8_are_stored_exactly(either):
    data = bytes(range(256)) * 3
    either.write("data", data)
    either.sh("core/t", 'cat "$P/data"; cat "$P/data" >&2; exit 1')
    assert "\ufffd" in either.swaw("--json", "core/t").json["stdout"]
    result = either.swaw("core/t/.tree", "--json")
    assert result.json["counts"]["failed"] == 1 and "\x1b" not in result.err
    for words in ([], ["--stderr"]):
        assert either.swaw("runs", "logs", "last", "core/t", *words).stdout == data


@pytest.mark.parametrize(
    ("target", "shown"), [("core/t", b"10%\r"), ("core/t/.tree", b"[core/t] 10%\n")]
)
def test_progress_shows_before_the_node_ends(either, target, shown):
    os.mkfifo(either.root / "gate")
    either.sh("core/t", r'printf "10%%\r"; read line < "$P/gate"')
    process = either.popen(target)
    assert process.stdout.read(len(shown)) == shown
    either.write("gate", "\n")
    assert finish(process).code == 0


def is_full(pipe):
    return struct.unpack("i", fcntl.ioctl(pipe, termios.FIONREAD, b"    "))[0] > 32 * 1024


@pytest.mark.slow
def test_a_slow_reader_gets_every_byte(either):
    either.sh("core/t", 'seq 3000000; touch "$P/done"')
    process = either.popen("core/t")
    wait_until(lambda: is_full(process.stdout))
    assert not (either.root / "done").exists()
    expected = "".join(f"{n + 1}\n" for n in range(3000000)).encode()
    assert hashlib.sha256(finish(process).stdout).digest() == hashlib.sha256(expected).digest()


@pytest.mark.parametrize("target", ["core/t", "core/t/.tree"])
def test_a_closed_stdout_leaves_no_orphan(either, target):
    either.sh("core/t", 'echo $$ > "$P/pid"; exec yes')
    result = either.swaw(target, prefix=["sh", "-c", '{ "$@"; echo $? > code; } | head -1', "sh"])
    assert result.out.endswith("y\n") and either.lines("code") == ["141"]
    assert not is_alive(int(either.wait_for("pid")))
    assert either.record()["result"]["error"] == "the output was closed"


@pytest.mark.slow
def test_a_stuck_reader_holds_up_neither_a_timeout_nor_an_interrupt(either):
    either.sh("core/t/sleep", "sleep 300")
    for seconds in growing_limits(0.3):
        either.sh("core/t/flood", "yes", timeout=seconds)
        process = either.popen("core/t/.tree", "-j", "2")
        assert process.stderr.readline().startswith(b"[RUN]")
        wait_until(lambda: any(event.get("reason") == "timeout" for event in either.events()))
        was_stuck = is_full(process.stdout)
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 143
        assert either.record()["counts"]["failed"] == 2
        if was_stuck:
            break


@pytest.mark.slow
def test_an_awkward_path_works_in_the_c_locale(via, tmp_path):
    root = tmp_path / ("数据 目录 it's $here " + "长" * 60) / ("a b" * 45)
    with contextlib.closing(Project(root, via, create=False)) as project:
        project.env |= {"LC_ALL": "C", "LANG": "C"}
        assert len(str(project.home)) > 200 and project.swaw("init").code == 0
        added = project.swaw(
            "skill",
            "add",
            "core/t",
            "-C",
            ".",
            "--summary",
            "问好",
            "--",
            "sh",
            "-c",
            "pwd; echo 你好",
        )
        assert added.code == 0
        assert project.swaw("core/t/.tree").out == f"[core/t] {root}\n[core/t] 你好\n"
        assert project.swaw("core/helloworld", "世界").out == "Hello, 世界!\n"
        assert "问好" in project.swaw("core/.help").out


def test_a_secret_is_masked_across_writes_and_in_every_node(either):
    halves = """
printf 'a s3cr'
until [ -s "$SWAW_RUN_DIR"/_logs/*.stdout ]; do sleep 0.01; done
printf '3t-value b'; echo "$TOKEN $OWN" >&2; echo "$TOKEN" >> "$SWAW_LOG"; printf ' s3c'
"""
    either.sh("core/t/a", halves, secrets=["TOKEN", "OWN", "UNSET"], env={"OWN": "from-the-file"})
    either.sh("core/t/b", 'echo "$TOKEN"; exit 1', requires="../a")
    result = either.swaw("core/t/.tree", env={"TOKEN": "s3cr3t-value"})
    assert result.out == "[core/t/a] a *** b s3c\n[core/t/b] ***\n"
    stored = b"".join(path.read_bytes() for path in either.runs.rglob("*") if path.is_file())
    for secret in (b"s3cr3t-value", b"from-the-file"):
        assert secret not in stored + result.stderr


def test_the_structured_log_shows_no_secret_while_it_grows_or_after_a_crash(project):
    project.sh("core/t", 'echo "is $TOKEN" >> "$SWAW_LOG"; exec sleep 300', secrets="TOKEN")
    process = project.popen("core/t", env={"TOKEN": "hunter2"})
    assert (
        wait_until(lambda: project.call("runs", "logs", "last", "--structured").out) == "is ***\n"
    )
    process.kill()
    wait_until(lambda: "interrupted" in project.call("runs", "list").out)
    assert not any(b"hunter2" in path.read_bytes() for path in project.runs.glob("*/_logs/*"))
