"""Files are hashed once and stored once, and nothing in use is pruned or damaged."""

import os
import sys
from pathlib import Path

import pytest

from tests.supervisor.data.helpers import blobs, cached, disk_use, entries, is_hit, misses, state
from tests.support import finish, states, wait_until

MB = 1024 * 1024
ARTIFACT = "head -c 2000000 /dev/urandom > out"
FROM_MAKE = {"made": {"from": "core/make", "output": "out"}}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc/self/io")


def bytes_read():
    return int(Path("/proc/self/io").read_text().split()[1])


def made_in(project, run_id):
    return (project.runs / run_id / "core/make/out").read_bytes()


@pytest.mark.parametrize("consumer", [":", "cat $SWAW_INPUT_MADE > /dev/null"])
def test_hits_add_no_copies(project, consumer):
    cached(project, ARTIFACT, "core/make", outputs={"out": {"path": "out", "export": "out"}})
    project.sh("core/c", consumer, inputs=FROM_MAKE, cache=consumer == ":")
    state(project)
    exported = (project.home / "admin/export/out").stat()
    for _ in range(3):
        state(project)
    project.call("runs", "resume", "last")
    # One is the export, and the cache and the five Runs share the other.
    assert disk_use(project.home) < 5 * MB
    assert (project.home / "admin/export/out").stat().st_ctime_ns == exported.st_ctime_ns


def test_hits_add_no_copies_of_a_long_log(project):
    cached(project, "seq 300000; touch out")
    shown = {project.call("core/c").stdout for _ in range(4)}
    assert len(shown) == 1 and disk_use(project.home) < 3 * MB
    assert project.call("runs", "logs", "last", "core/c").stdout in shown


def test_a_sparse_file_stays_sparse(project):
    script = "cd $P; truncate -s 20M disk; echo data >> disk; truncate -s 40M disk"
    cached(project, script, outputs={"out": {"collect": "disk", "export": "disk"}})
    state(project)
    original = (project.root / "disk").read_bytes()
    (project.root / "disk").unlink()
    assert is_hit(project) and disk_use(project.root) < 2 * MB
    assert (project.root / "disk").read_bytes() == original
    assert (project.home / "admin/export/disk").read_bytes() == original


@pytest.mark.parametrize(
    ("node", "script", "flow"),
    [
        ("core/c", "echo spoilt > $SWAW_INPUT_MADE", {"inputs": FROM_MAKE}),
        ("core/c", "echo spoilt > ../make/out", {"requires": "../make"}),
        ("core/make/c", "echo spoilt > ../out", {"requires": ".."}),
    ],
)
def test_a_write_to_an_input_damages_no_entry_and_no_earlier_run(project, node, script, flow):
    cached(project, ARTIFACT, "core/make")
    project.sh(node, script, **flow)
    project.tree(f"{node}/.tree")
    sound = project.call("core/make").run_id
    original = made_in(project, sound)
    assert len(original) == 2_000_000
    assert states(project.tree(f"{node}/.tree"))["make"] == "succeeded/cached"
    assert made_in(project, project.run_ids()[-1]) == b"spoilt\n"
    assert made_in(project, sound) == made_in(project, project.call("core/make").run_id) == original
    assert len(project.lines("log")) == 1


def test_an_input_from_an_earlier_run_is_a_copy(project):
    project.sh("core/make", "echo data > out", outputs={"out": "out"})
    project.sh("core/c", "echo spoilt > $SWAW_INPUT_MADE", inputs=FROM_MAKE)
    source = project.call("core/make").run_id
    assert project.call("--from-run", source, "core/c").code == 0
    assert made_in(project, source) == b"data\n"


def test_an_edit_to_a_linked_file_is_found_and_never_reused(project):
    cached(project, ARTIFACT, "core/make")
    out = project.runs / project.call("core/make").run_id / "core/make/out"
    before = out.stat()
    out.write_bytes(bytes(before.st_size))
    os.utime(out, ns=(before.st_atime_ns, before.st_mtime_ns))
    project.call("core/make")
    assert misses(project) == {"core/make": "the entry was damaged"}


def test_a_file_with_another_name_never_becomes_a_blob(project):
    original = project.write("data", "x" * 100_000)
    cached(project, "ln $P/data out")
    state(project)
    original.write_text("changed")
    assert is_hit(project)


@on_linux
@pytest.mark.parametrize("cache", [False, True])
def test_an_input_is_not_read_again_for_each_consumer(project, cache):
    cached(project, "head -c 20000000 /dev/zero > out", "core/make", cache=cache)
    for number in range(8):
        project.sh(f"core/p/c{number}", inputs=FROM_MAKE)
    before = bytes_read()
    project.tree("core/p/.tree", "-j", "8")
    # The count includes what the producer read. Only a cached output is also copied.
    assert bytes_read() - before < (70 if cache else 50) * MB


COUNTING_READS = """
import runpy, sys
sys.addaudithook(lambda e, a: e == "open" and str(a[0]).endswith(".dat") and print("read"))
del sys.argv[:3]
runpy.run_module("swaw_async", run_name="__main__")
"""


@pytest.mark.slow
def test_hashes_outlive_the_process_and_an_edit_is_still_seen(project):
    files = [project.write(f"src/{number}.dat", "1") for number in range(20)]
    cached(project, "sleep 0.05; touch out", sources="src")
    state(project)

    def call():
        result = project.swaw("core/c", prefix=[sys.executable, "-c", COUNTING_READS])
        return result.out.count("read"), "cached" in result.err

    assert call() == (0, True)
    before = files[0].stat()
    files[0].write_text("2")
    os.utime(files[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    reads, was_cached = call()
    assert 1 <= reads <= 3 and not was_cached
    (project.home / "admin/cache/hashes-v1.sqlite").write_text("damaged" * 1000)
    assert call()[1]


def test_many_nodes_that_hash_do_not_keep_a_cancel_waiting(project):
    # Hashing this would take hours, so the test ends only if the cancel is heard.
    os.truncate(project.write(".swaw/admin/context/huge", ""), 8 * 1024**4)
    for number in range(44):
        project.sh(f"core/p/c{number}", inputs={"i": {"space": "context", "path": "huge"}})
    process = project.popen("core/p/.tree", "-j", "44")
    wait_until(lambda: len(list(project.runs.glob("*/core/p/c*"))) == 44)
    assert project.call("runs", "cancel", "last").code == 0
    finish(process)
    assert set(states(project.record()["nodes"]).values()) == {"failed/cancelled"}


def test_the_cache_keeps_to_its_bound(project):
    cached(project, "head -c 100000 /dev/urandom > out")
    bound = {"SWAW_CACHE_SIZE": "250K"}
    hits = [is_hit(project, "--", word, env=bound) for word in "abacab"]
    assert hits == [False, False, True, False, True, False]
    assert len(entries(project)) == len(blobs(project)) == 2
    state(project, "--", "d", env={"SWAW_CACHE_SIZE": "50K"})
    assert "larger than the cache's bound" in misses(project)["core/c"]
    project.refused("core/c", code="usage", says="SWAW_CACHE_SIZE", env={"SWAW_CACHE_SIZE": "big"})


WAIT = "echo > $P/ready; until [ -e $P/go ]; do sleep 0.01; done"


def prune_while_it_waits(project, *call):
    process = project.popen(*call)
    project.wait_for("ready")
    pruned = project.call("runs", "prune", "--keep", "0", "--cache-size", "1", "--json").json
    project.write("go", "")
    return pruned["removed"], finish(process)


def test_prune_leaves_the_run_that_a_live_call_takes_inputs_from(project):
    project.sh("core/make", "echo data > out", outputs={"out": "out"})
    project.sh("core/c", f"{WAIT}; cat $SWAW_INPUT_MADE", inputs=FROM_MAKE)
    other, source = project.call("core/make").run_id, project.call("core/make").run_id
    removed, result = prune_while_it_waits(project, "--from-run", source, "core/c")
    assert (removed, result.out) == ([other], "data\n")


def test_prune_leaves_the_run_that_a_live_hit_mentions(project):
    cached(project, 'echo data > file; echo "$PWD/file" > out', "core/make")
    project.sh("core/c", f'{WAIT}; cat "$(cat $SWAW_INPUT_MADE)"', inputs=FROM_MAKE)
    project.call("core/make")
    removed, result = prune_while_it_waits(project, "core/c/.tree")
    assert (removed, result.out) == ([], "[core/c] data\n")


def test_a_prune_during_a_hit_cannot_take_its_output(project):
    cached(project, "seq 400000; touch out")
    expected = project.call("core/c").stdout
    # The reader stands still, so the hit is under way for as long as the test likes.
    process = project.popen("core/c", bufsize=0)
    first = process.stdout.read(1)
    assert project.call("runs", "prune", "--cache-size", "1", "--json").json["cacheEntries"] == 1
    assert first + finish(process).stdout == expected and len(project.lines("log")) == 1
