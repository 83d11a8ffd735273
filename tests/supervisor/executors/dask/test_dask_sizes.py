"""`cpus`, `memory` and `usage` on workers, inputs that many read, and the live structured log."""

import json
import sys

import pytest

from swaw_async.supervisor.executors.transfer.chunks import Source, pack
from swaw_async.supervisor.executors.transfer.input_cache import InputCache, append_chunk
from tests.supervisor.executors.dask.clusters import until_noted
from tests.support import finish, states, wait_until

MIB = 1024 * 1024
# It fails if another such node is on the same worker.
ALONE = 'mkdir "$NOTES/$WORKER" && sleep 0.2 && rmdir "$NOTES/$WORKER" && echo "$SWAW_CPUS"'


def stdout_of(project, node_id):
    return project.call("runs", "logs", "last", node_id).out


def test_cpus_are_threads_of_one_worker(project, dask):
    for name, cpus in (("p", 2), ("q", 2), ("r", 3)):
        project.sh(f"core/a/{name}", ALONE, cpus=cpus)
    assert set(states(project.tree("core/a/.tree", *dask, "-j", 8)).values()) == {"succeeded"}
    assert {stdout_of(project, f"core/a/{name}") for name in "pqr"} == {"2\n"}


def test_memory_is_that_of_one_worker(project, cluster, dask):
    with cluster.client() as client:
        (limit,) = set(
            client.run(lambda dask_worker: dask_worker.memory_manager.memory_limit).values()
        )
    for name in "pqr":
        project.sh(f"core/a/{name}", ALONE, memory=f"{limit * 2 // 3 // MIB}M")
    assert set(states(project.tree("core/a/.tree", *dask)).values()) == {"succeeded"}
    project.sh("core/a/p", memory=f"{limit // MIB + 1}M")
    project.refused("core/a/.tree", *dask, code="never-fits", says=["core/a/p", "largest worker"])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells it")
def test_usage_is_the_modules_and_not_the_workers(project, dask):
    project.python("core/a/large", "import time; x = b'x' * 200_000_000; time.sleep(0.1)")
    project.sh("core/a/small")
    usage = {one: node["usage"] for one, node in project.tree("core/a/.tree", *dask).items()}
    assert 190 * MIB < usage["core/a/large"]["peakMemoryBytes"] < 260 * MIB
    assert usage["core/a/small"]["peakMemoryBytes"] < 20 * MIB
    assert usage["core/a/large"]["cpuSeconds"] > usage["core/a/small"]["cpuSeconds"]


@pytest.mark.slow
def test_fail_fast_starts_no_node_that_only_waits_for_a_worker(project, cluster, dask):
    gpu = {"gpu": 1}
    project.sh("core/a/holds", f'touch "$NOTES/held"; {until_noted("go")}', resources=gpu)
    project.sh("core/a/gate", until_noted("held"))
    project.sh("core/a/waits", 'touch "$NOTES/ran"', resources=gpu, requires="../gate")
    project.sh("core/a/fails", "exit 1", requires="../gate")
    process = project.popen("core/a/.tree", *dask, "--fail-fast")
    wait_until(lambda: project.run_ids() and "ended its wait" in str(project.events()))
    (cluster.notes / "go").touch()
    finish(process)
    ended = states(project.record()["nodes"])
    assert (ended["holds"], ended["waits"]) == ("succeeded", "failed/cancelled")
    assert not (cluster.notes / "ran").exists()


def count_packing(monkeypatch):
    packed = []

    def counting(sources):
        packed.extend(source.path for source in sources)
        return pack(sources)

    monkeypatch.setattr("swaw_async.supervisor.executors.dask.file_delivery.pack", counting)
    return packed


def test_an_input_goes_to_each_worker_once_and_each_node_has_its_own_copy(
    project, cluster, dask, monkeypatch
):
    make = 'mkdir t; yes | head -c 3000000 > t/big; ln -s "$PWD/t/big" t/link'
    project.sh("core/a/make", make, outputs={"t": "t"})
    use = 'cd "$SWAW_INPUT_T"; [ "$(wc -c < link)" = 3000000 ] && echo spoilt >> big'
    project.sh(
        "core/a/use",
        use,
        inputs={"t": {"from": "../make", "output": "t"}},
        each={"matrix": {"n": list(range(9))}},
    )
    packed = count_packing(monkeypatch)
    assert set(states(project.tree("core/a/.tree", *dask)).values()) == {"succeeded"}
    assert len([path for path in packed if path.endswith("/make/t")]) == 2
    assert not list(cluster.root.glob("*/worker-*/swaw/inputs-*"))


def test_an_input_that_changes_during_the_run_is_sent_again(project, dask):
    resource = project.write(project.home / "admin/context/data", "a" * 100_000)
    given = {"inputs": {"data": {"space": "context", "path": "data"}}, "resources": {"gpu": 1}}
    project.sh("core/a/before", 'head -c 1 "$SWAW_INPUT_DATA"', **given)
    change = f"cp -p {resource} old; printf b 1<> {resource}; touch -r old {resource}"
    project.sh("core/a/change", change, local=True, requires="../before")
    project.sh("core/a/after", 'head -c 1 "$SWAW_INPUT_DATA"', requires="../change", **given)
    project.tree("core/a/.tree", *dask)
    assert [stdout_of(project, f"core/a/{name}") for name in ("before", "after")] == ["a", "b"]


def test_a_worker_keeps_no_more_than_a_third_of_its_disk(tmp_path, monkeypatch):
    (tmp_path / "file").write_bytes(b"x" * 1000)
    cache = InputCache(str(tmp_path))

    class Disk:
        @property
        def free(self):
            return 7000 - sum(file.stat().st_size for file in tmp_path.glob("inputs-*/*"))

    monkeypatch.setattr("shutil.disk_usage", lambda _: Disk())
    assert not cache.wants("huge", 3000)
    for key in "abc":
        assert cache.wants(key, 1000)
        for chunk in pack([Source("file", str(tmp_path / "file"))]):
            append_chunk(str(tmp_path / "received"), chunk)
        cache.add(key, str(tmp_path / "received"))
        assert cache.unpack("a", str(tmp_path / f"copy-{key}"))
    assert [cache.unpack(key, str(tmp_path / key)) for key in "abc"] == [True, False, True]
    assert (tmp_path / "c/file").read_bytes() == b"x" * 1000


@pytest.mark.parametrize("secrets", [[], ["TOKEN", "WORKERS_KEY"]])
@pytest.mark.slow
def test_the_structured_log_can_be_followed_while_the_module_runs(project, cluster, dask, secrets):
    early = json.dumps({"message": "early $TOKEN $WORKERS_KEY"})
    script = f'cat >> "$SWAW_LOG" <<END\n{early}\nEND\n{until_noted("go")}\n'
    script += """echo '{"message": "late"}' >> "$SWAW_LOG" """
    project.sh("core/a", script, secrets=secrets)
    process = project.popen(*dask, "core/a", env={"TOKEN": "hunter2hunter2"})
    wait_until(project.run_ids)
    follower = project.popen("runs", "logs", "last", "core/a", "--structured", "--follow")
    first = follower.stdout.readline()
    assert (b"early *** ***" if secrets else b"early  only-workers") in first
    (cluster.notes / "go").touch()
    assert finish(process).code == 0
    assert follower.stdout.read() == b'{"message": "late"}\n'
    whole = project.call("runs", "logs", "last", "core/a", "--structured").stdout
    assert whole == first + b'{"message": "late"}\n'
