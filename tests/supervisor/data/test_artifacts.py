import hashlib
import json
import os
import sys
import tempfile

import pytest

from tests.support import finish, states

GIB = 1024**3


def bound(producer, output="out"):
    return {"from": producer, "output": output}


def exports(*paths):
    return {f"o{n}": {"path": f"o{n}", "export": path} for n, path in enumerate(paths)}


def pipeline(project, consumer='cp "$SWAW_INPUT_MY_PART" "$P/seen"'):
    project.sh("core/p/make", "echo made >> $P/log; echo data > out", outputs={"out": "out"})
    project.sh("core/p/use", consumer, inputs={"my-part": bound("../make")})


def test_an_input_orders_its_producer_and_arrives_with_a_recorded_identity(project):
    pipeline(project, 'echo "$SWAW_INPUT_MY_PART" > $P/seen')
    nodes = project.tree("core/p/use/.tree")
    assert project.lines("seen") == [str(project.runs / project.run_ids()[0] / "core/p/make/out")]
    digest = hashlib.sha256(b"data\n").hexdigest()
    assert nodes["core/p/make"]["outputs"] == {
        "out": {"path": "out", "length": 5, "sha256": digest}
    }


def test_a_directory_is_known_by_its_paths_contents_and_run_bits_alone(project):
    scripts = {
        "plain": "echo 1 > d/a; echo 2 > d/b",
        "same": "echo 2 > d/b; echo 1 > d/a; touch -t 200001010000 d/a; chmod 600 d/b",
        "content": "echo 2 > d/a; echo 1 > d/b",
        "path": "echo 1 > d/a; echo 2 > d/c",
        "bit": "echo 1 > d/a; echo 2 > d/b; chmod +x d/a",
    }
    for name, script in scripts.items():
        project.sh(f"core/p/{name}", f"mkdir d; {script}", outputs={"d": "d"})
    found = {k[7:]: node["outputs"]["d"] for k, node in project.tree("core/p/.tree").items()}
    assert found["plain"] == found["same"] and found["plain"]["length"] == 4
    assert len({one["sha256"] for one in found.values()}) == 4


def test_a_child_directory_is_no_part_of_its_parents_output(project):
    project.sh("core/p/a", "echo 1 > f", outputs={"out": {"path": ".", "export": "all"}})
    project.sh("core/p/a/child", "echo 2 > g", requires="..")
    project.sh("core/p/use", inputs={"a": bound("../a")}, requires="../a/child")
    assert set(states(project.tree("core/p/.tree")).values()) == {"succeeded"}
    assert os.listdir(project.home / "admin/export/all") == ["f"]


def test_an_input_from_a_category_maps_node_ids_to_paths(project):
    for name in "ab":
        project.sh(f"core/p/shards/{name}", f"echo {name} > out", outputs={"out": "out"})
    project.sh("core/p/shards/silent")
    project.sh("core/p/shards/never", outputs={"out": "out"}, when={"env": {"NOT_SET": "1"}})
    project.sh("core/p/use", 'cp "$SWAW_INPUT_ALL" $P/seen', inputs={"all": bound("../shards")})
    project.tree("core/p/use/.tree")
    run = project.runs / project.run_ids()[0]
    expected = {f"core/p/shards/{n}": str(run / f"core/p/shards/{n}/out") for n in "ab"}
    assert json.loads(project.lines("seen")[0]) == expected
    (project.root / "seen").unlink()
    assert project.call("--from-run", "last", "core/p/use").code == 0
    # It got copies, which are now links to the originals.
    seen = json.loads(project.lines("seen")[0])
    assert {name: os.path.realpath(path) for name, path in seen.items()} == expected


def test_a_resource_is_an_input(project):
    file = project.write(".swaw/admin/context/新闻 1.txt", "x")
    resource = {"space": "context", "path": file.name}
    project.sh("core/use", 'echo "$SWAW_INPUT_R"', inputs={"r": resource})
    assert project.call("core/use").out == f"{file}\n"
    file.unlink()
    project.refused("core/use", code="missing-resource", says=file.name)
    os.mkfifo(file)
    project.refused("core/use", code="invalid-path", says="no file or directory")


@pytest.mark.parametrize(
    ("flow", "code", "says"),
    [
        ({"inputs": {"x": bound("../make", "uot")}}, "missing-output", "did you mean 'out'"),
        ({"inputs": {"x": bound("../nowhere")}}, "missing-reference", "nowhere"),
        ({"outputs": {"x": "/etc/passwd"}}, "missing-output", "absolute"),
        ({"outputs": {"x": "a/../../b"}}, "missing-output", "leaves"),
        ({"outputs": {"x": "./child/file"}}, "missing-output", "child node"),
        ({"outputs": {"x": ""}}, "missing-output", "empty"),
        ({"outputs": {"x": {"collect": "."}}}, "missing-output", "whole project"),
        ({"outputs": {"x": {"collect": "../up"}}}, "missing-output", "leaves"),
        ({"outputs": {"x": {"path": "x", "export": "../map/x"}}}, "invalid-path", "export"),
        ({"outputs": {"x": {"path": "x", "export": "."}}}, "invalid-path", "export"),
        ({"outputs": {"x": {"path": "x", "collect": "x"}}}, "invalid-document", "either"),
        ({"outputs": exports("site/b", "site")}, "invalid-path", "overlap"),
        ({"outputs": exports("a", "./a")}, "invalid-path", "overlap"),
        ({"sources": ["src/*.c"]}, "missing-source", "src/*.c"),
        ({"sources": ["../*"]}, "invalid-path", "leaves"),
    ],
)
def test_a_bad_contract_is_refused_at_plan_time(project, flow, code, says):
    pipeline(project)
    project.sh("core/p/bad", **flow)
    project.sh("core/p/bad/child")
    project.refused("core/p/.tree", code=code, says=[says, "flow.toml"])


@pytest.mark.parametrize("script", [":", "ln -s $P/.swaw/.gitignore out", "mkfifo out"])
def test_exit_0_without_the_output_fails(project, script):
    pipeline(project)
    project.sh("core/p/make", script)
    assert states(project.tree("core/p/.tree")) == {
        "make": "failed/missing-output",
        "use": "blocked",
    }


def test_outputs_are_deleted_before_each_attempt(project):
    script = '[ "$SWAW_ATTEMPT" = 2 ] || { echo half > out; exit 1; }'
    project.sh("core/p", script, outputs={"out": "out"}, retries=1, retry_delay=0)
    assert states(project.tree("core/p/.tree")) == {"p": "failed/missing-output"}


@pytest.mark.parametrize("damage", ["echo DATA >", "rm", 'rm "$SWAW_INPUT_MY_PART"; mkfifo'])
def test_a_consumer_of_a_changed_artifact_fails_unstarted(project, damage):
    pipeline(project, f'{damage} "$SWAW_INPUT_MY_PART"')
    project.sh("core/p/late", "touch $P/ran", inputs={"x": bound("../make")}, requires="../use")
    assert states(project.tree("core/p/.tree"))["late"] == "failed/changed"
    assert not (project.root / "ran").exists()


def test_export_happens_on_success_only_and_replaces_the_whole(project):
    exported = project.home / "admin/export/site/latest"
    outputs = {"out": {"path": "out", "export": "site/latest"}}
    project.sh("core/p", 'eval "$1"', outputs=outputs)
    assert project.call("core/p", "mkdir out; echo 1 > out/old").code == 0
    assert project.call("core/p", "mkdir out; echo 2 > out/bad; exit 3").code == 3
    assert os.listdir(exported) == ["old"]
    assert project.call("core/p", "mkdir out; echo 3 > out/new").code == 0
    assert os.listdir(exported) == ["new"]
    assert project.call("core/p", "echo file > out").code == 0
    assert exported.read_text() == "file\n"
    assert os.listdir(exported.parent) == ["latest"]


def test_nothing_is_exported_when_another_output_is_missing(project):
    project.sh("core/p", "touch a", outputs={"a": {"path": "a", "export": "a"}, "b": "b"})
    assert project.call("core/p").code != 0
    assert not (project.home / "admin/export/a").exists()


def test_nothing_is_exported_when_another_export_cannot_be(project):
    project.write(".swaw/admin/export/file", "in the way")
    outputs = {"a": {"path": "a", "export": "a"}, "b": {"path": "b", "export": "file/b"}}
    project.sh("core/p", "touch a b", outputs=outputs)
    result = project.call("core/p")
    assert result.code != 0 and "cannot export to 'file/b'" in result.err
    assert os.listdir(project.home / "admin/export") == ["file"]


def test_a_file_exported_into_a_directory_does_not_replace_it(project):
    earlier = project.write(".swaw/admin/export/reports/earlier", "")
    project.sh("core/p", "touch o0", outputs=exports("reports/"))
    result = project.call("core/p")
    assert (result.code, "add its name" in result.err, earlier.exists()) == (1, True, True)


@pytest.mark.parametrize(
    ("paths", "warnings"),
    [(["r/a", "r"], 1), (["r", "r/a"], 1), (["a", "a", "a"], 1), (["r/a", "r/ab", "ra"], 0)],
)
def test_planning_warns_of_exports_that_would_replace_each_other(project, paths, warnings):
    for number, path in enumerate(paths):
        project.sh(f"core/p/{number}", outputs=exports(path))
    findings = project.call("check", "--json").json["findings"]
    found = [(one["code"], one["severity"]) for one in findings]
    assert found == [("shared-export", "warning")] * warnings


def test_collect_copies_from_the_project(project):
    build = "mkdir -p web/dist; echo page > web/dist/index"
    project.exec(
        "core/p/make", "-C", ".", "sh", "-c", build, outputs={"out": {"collect": "web/dist"}}
    )
    use = 'rm -r $P/web; cp "$SWAW_INPUT_X/index" $P/seen'
    project.sh("core/p/use", use, inputs={"x": bound("../make")})
    project.tree("core/p/.tree")
    assert project.lines("seen") == ["page"]
    project.exec("core/p/make", "-C", ".", "true")
    assert states(project.tree("core/p/.tree"))["make"] == "failed/missing-output"


def test_a_lone_consumer_needs_from_run(project):
    pipeline(project)
    project.refused("core/p/use", code="needs-inputs", says="--from-run")
    other = project.call("core/helloworld").run_id
    refusal = project.call("--json", "--from-run", other, "core/p/use").json["error"]
    assert (refusal["code"], project.run_ids()) == ("missing-output", [other])
    made = project.call("core/p/make").run_id
    assert project.call("--from-run", made, "core/p/use").code == 0
    assert (project.lines("seen"), project.lines("log")) == (["data"], ["made"])
    (project.runs / made / "core/p/make/out").write_text("DATA\n")
    result = project.call("--from-run", made, "core/p/use")
    assert result.code != 0 and "changed" in result.err


def test_from_run_last_can_be_repeated_but_hides_no_failure(project):
    pipeline(project)
    project.call("core/p/make")
    for _ in range(3):
        assert project.call("--from-run", "last", "core/p/use").code == 0
    assert (project.lines("seen"), project.lines("log")) == (["data"], ["made"])
    project.sh("core/p/make", "exit 1")
    assert project.call("--from-run", "last", "core/p/make").code == 1
    refusal = project.call("--json", "--from-run", "last", "core/p/use").json["error"]
    assert refusal["code"] == "missing-output"


@pytest.mark.parametrize(
    ("is_damaged", "made"), [(False, "succeeded/resumed"), (True, "succeeded")]
)
def test_resume_reuses_only_outputs_that_verify(project, is_damaged, made):
    pipeline(project, '[ -e $P/fixed ] && cp "$SWAW_INPUT_MY_PART" $P/seen')
    project.tree("core/p/.tree")
    project.write("fixed", "")
    if is_damaged:
        (project.runs / project.run_ids()[0] / "core/p/make/out").write_text("DATA\n")
    nodes = project.call("runs", "resume", "last", "--json").json["nodes"]
    assert states(nodes) == {"make": made, "use": "succeeded"}
    assert project.lines("seen") == ["data"]


def test_resume_runs_a_node_again_when_its_sources_changed(project):
    project.write("src/a", "1")
    project.sh("core/p/a", sources="src")
    project.sh("core/p/b", requires="../a")
    project.sh("core/p/c")
    project.tree("core/p/.tree")
    project.write("src/a", "2")
    nodes = project.call("runs", "resume", "last", "--json").json["nodes"]
    assert states(nodes) == {"a": "succeeded", "b": "succeeded", "c": "succeeded/resumed"}


@pytest.fixture
def runs_in_memory(project):
    """Reading a sparse file on a disk fills the page cache with zeros, which takes seconds."""
    with tempfile.TemporaryDirectory(
        dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None
    ) as runs:
        project.runs.symlink_to(runs)
        yield


@pytest.mark.slow
@pytest.mark.usefixtures("runs_in_memory")
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak of memory from /proc")
def test_2_gib_pass_with_flat_memory_while_other_nodes_start(project):
    """The chain starts once the big file is written, and must end before that is hashed."""
    big = f"truncate -s {2 * GIB} out; echo > $P/written"
    project.sh("core/p/big", big, outputs={"out": "out"})
    use = 'wc -c < "$SWAW_INPUT_X" > $P/size; grep VmHWM /proc/$(cat $P/pid)/status > $P/peak'
    project.sh("core/p/use", use, inputs={"x": bound("../big")})
    project.sh("core/p/chain/0", "until [ -e $P/written ]; do sleep 0.01; done")
    for step in range(1, 6):
        project.sh(f"core/p/chain/{step}", requires=f"../{step - 1}")
    process = project.popen("core/p/.tree", "-j", "2")
    project.write("pid", str(process.pid))
    assert finish(process).code == 0
    ended = [event["node"] for event in project.events() if event["event"] == "node-ended"]
    assert ended[-2:] == ["core/p/big", "core/p/use"]
    assert int(project.lines("size")[0]) == 2 * GIB
    assert int(project.lines("peak")[0].split()[1]) < 150 * 1024
    assert project.record()["nodes"]["core/p/big"]["outputs"]["out"]["sha256"] == (
        "a7c744c13cc101ed66c29f672f92455547889cc586ce6d44fe76ae824958ea51"  # from sha256sum
    )
